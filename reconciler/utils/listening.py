import os
import socket

EVERYWHERE = "*"  # as a host: every address, of IPv6 too where the system has it


def listening_on(host: str, port: int) -> socket.socket:
    """Raises OSError, or UnicodeError for a host that is no name."""
    if host == EVERYWHERE:
        has_both = socket.has_dualstack_ipv6()
        family = socket.AF_INET6 if has_both else socket.AF_INET
        return socket.create_server(("", port), family=family, dualstack_ipv6=has_both)
    family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    return socket.create_server(address[:2], family=family)


def why_not_listening(error: Exception) -> str:
    code = getattr(error, "errno", None) or 0
    return os.strerror(code) if code > 0 else "no such address"
