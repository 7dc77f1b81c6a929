"""Throwaway keys and certificates for one API server."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


def write_keys(folder, host="127.0.0.1", has_key_identifiers=True):
    """Write ca.crt, server.crt, server.key and accounts.key, which signs service account tokens."""
    ca, server, accounts = (ec.generate_private_key(ec.SECP256R1()) for _ in range(3))
    for name, key in (("server.key", server), ("accounts.key", accounts)):
        form = serialization.PrivateFormat.TraditionalOpenSSL
        (folder / name).write_bytes(key.private_bytes(PEM, form, serialization.NoEncryption()))

    signs_certificates = x509.KeyUsage(True, False, False, False, False, True, False, False, False)
    authority = _draft("test-ca", ca, ca, has_key_identifiers).add_extension(
        x509.BasicConstraints(True, None), critical=True
    )
    authority = authority.add_extension(signs_certificates, critical=True)
    address = x509.SubjectAlternativeName([x509.IPAddress(ip_address(host))])
    serving = _draft("kube-apiserver", server, ca, has_key_identifiers).add_extension(address, critical=False)
    for name, draft in (("ca.crt", authority), ("server.crt", serving)):
        (folder / name).write_bytes(draft.sign(ca, hashes.SHA256()).public_bytes(PEM))


def _draft(subject, key, ca, has_key_identifiers):
    now = datetime.now(UTC)
    draft = (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string(f"CN={subject}"))
        .issuer_name(x509.Name.from_rfc4514_string("CN=test-ca"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=30))
    )
    if not has_key_identifiers:  # as in older EKS and GKE clusters; Python 3.13 and later refuse that by default
        return draft
    draft = draft.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    return draft.add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(ca.public_key()), critical=False)
