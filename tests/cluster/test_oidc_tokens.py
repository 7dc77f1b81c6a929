"""`auth-provider: oidc`, against an issuer on loopback whose refresh tokens work once."""

import base64
import json
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

import pytest
import yaml

from reconciler.cluster import ClusterError
from reconciler.cluster.client.kubeconfig import load_credentials
from tests.support.keys import write_keys


def id_token(lasts):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": time.time() + lasts}).encode()).decode().rstrip("=")
    return f"e30.{claims}.c2ln"


class Issuer(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer({"token_endpoint": f"{self.server.url}/token"})

    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.server.used += form["refresh_token"]
        self._answer({"access_token": "a", "id_token": id_token(3600), "refresh_token": "second"})

    def _answer(self, body):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def issuer(tmp_path):
    write_keys(tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
    with HTTPServer(("127.0.0.1", 0), Issuer) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url, server.used = f"https://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def kubeconfig(issuer, tmp_path, monkeypatch):
    def write(**settings):
        settings |= {"idp-issuer-url": issuer.url, "client-id": "kubectl", "client-secret": "s"}
        settings |= {"id-token": id_token(-60), "refresh-token": "first"}
        config = {
            "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}],
            "users": [{"name": "ana", "user": {"auth-provider": {"name": "oidc", "config": settings}}}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "ana"}}],
            "current-context": "c",
        }
        file = tmp_path / "real"
        file.write_text(yaml.safe_dump(config))
        file.chmod(0o640)
        (tmp_path / "link").symlink_to(file)
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "link"))
        return file

    return write


def test_a_renewed_token_is_saved_for_kubectl_and_renewed_only_once(issuer, kubeconfig, tmp_path):
    file = kubeconfig(**{"idp-certificate-authority": str(tmp_path / "ca.crt")})

    headers = [
        {"authorization": load_credentials(None).configuration.get_api_key_with_prefix("BearerToken")} for _ in range(2)
    ]

    saved = yaml.safe_load(file.read_text())["users"][0]["user"]["auth-provider"]["config"]
    assert (issuer.used, saved["refresh-token"]) == (["first"], "second")
    assert [list(each.values()) for each in headers] == [[f"Bearer {saved['id-token']}"]] * 2
    assert (file.stat().st_mode & 0o777, (tmp_path / "link").is_symlink()) == (0o640, True)


def test_the_refresh_token_goes_to_no_issuer_whose_certificate_is_not_trusted(issuer, kubeconfig):
    before = (file := kubeconfig()).read_text()

    with pytest.raises(ClusterError):
        load_credentials(None)

    assert (issuer.used, file.read_text()) == ([], before)
