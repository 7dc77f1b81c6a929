"""Who sent a request, and from where."""

from contextlib import suppress
from ipaddress import IPv6Address, ip_address
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import auth
from django.http import HttpRequest
from django.urls import get_script_prefix

from console.access import accounts
from console.access.models import User
from reconciler import Actor, Door
from reconciler.audit import auditing
from reconciler.policy.authority import NotAllowedError


def user_of(request: HttpRequest) -> User | None:
    """A proxy vouches for each request by itself, so no session outlasts its word."""
    if name := name_from_proxy(request):
        header = settings.REFLOAT.proxy_groups_header
        groups = (
            map(str.strip, _header(request, header).split(settings.REFLOAT.proxy_groups_separator)) if header else ()
        )
        with suppress(NotAllowedError), auditing.attempt(anonymous_actor(request, name), "sign-in"):
            return accounts.vouched_for(name, groups)
        return None
    user = auth.get_user(request)
    return user if isinstance(user, User) else None


def name_from_proxy(request: HttpRequest) -> str:
    header = settings.REFLOAT.proxy_user_header
    return _header(request, header) if header and _is_proxy(request.META.get("REMOTE_ADDR", "")) else ""


def address_of(request: HttpRequest) -> str:
    """Each trusted proxy names the one before it. What the others say may be made up."""
    address = request.META.get("REMOTE_ADDR", "")
    earlier = request.headers.get("X-Forwarded-For", "").split(",")
    with suppress(ValueError):
        while earlier and _is_proxy(address):
            address = str(ip_address(_without_port(earlier.pop().strip())))
    return str(address).removeprefix("::ffff:")[:64]  # as a socket of both families writes an IPv4 address


def public_address(request: HttpRequest, path: str) -> str:
    base = settings.REFLOAT.public_url
    return f"{base}/{path.removeprefix(get_script_prefix())}" if base else request.build_absolute_uri(path)


def anonymous_actor(request: HttpRequest, name: str = "", door: Door = Door.PAGE) -> Actor:
    """For the audit log: someone who has yet to show who they are."""
    return Actor(name, door, frozenset(), is_overall_admin=False, address=address_of(request))


def _without_port(address: str) -> str:
    """Azure's gateways add the client's port: 192.0.2.1:5100, or [2001:db8::1]:5100."""
    return (urlsplit(f"//{address}").hostname or "") if address.startswith("[") or address.count(":") == 1 else address


def _header(request: HttpRequest, name: str) -> str:
    """Proxies send UTF-8, and Django reads it as Latin-1."""
    text = request.headers.get(name, "").strip()
    with suppress(UnicodeError):
        return text.encode("latin-1").decode()
    return text


def _is_proxy(text: str) -> bool:
    if not settings.REFLOAT.trusted_proxies:
        return False
    with suppress(ValueError):
        address = ip_address(text)
        plain = (address.ipv4_mapped if isinstance(address, IPv6Address) else None) or address
        return any(plain in network for network in settings.REFLOAT.trusted_proxies)
    return False
