"""Choosing a proxy by Go's rules, which are kubectl's. Python's differ in nearly every detail."""

import os
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit


def proxy_for(server: str, configured: str) -> str:
    """Return the proxy's URL, or nothing. `configured` is the kubeconfig's proxy-url, which overrides NO_PROXY."""
    if configured:
        return configured
    url = urlsplit(server)
    proxy = _variable(f"{url.scheme}_proxy")
    host = url.hostname or ""
    port = url.port or (443 if url.scheme == "https" else 80)
    if not proxy or host == "localhost" or _is_within(host, "127.0.0.0/8") or _is_within(host, "::1"):
        return ""
    if any(_exempts(entry.strip().lower(), host, port) for entry in _variable("no_proxy").split(",")):
        return ""
    return proxy if "://" in proxy else f"http://{proxy}"


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _exempts(entry: str, host: str, port: int) -> bool:
    if entry == "*" or _is_within(host, entry):
        return True
    name = entry.removesuffix(f":{port}").strip("[]")
    if name.startswith((".", "*.")):
        return host.endswith(name.removeprefix("*"))
    return bool(name) and (host == name or _is_within(host, name) or host.endswith(f".{name}"))


def _is_within(host: str, network: str) -> bool:
    with suppress(ValueError):
        return ip_address(host) in ip_network(network, strict=False)
    return False
