"""From a setting's text to its value. Each raises a ValueError that says what to write instead."""

import csv
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from urllib.parse import quote, urlsplit

from reconciler.utils import is_namespace, parse_duration

MOST_LOG_LINES = 5000
FOR_EVER = timedelta.max
_PLACEHOLDER = re.compile(r"\$\{([^}]*)\}?")
OF_A_WORKFLOW = ("cluster", "namespace", "name", "uid", "start", "end", "start_ms", "end_ms")
OF_A_POD = (*OF_A_WORKFLOW, "pod", "pod_uid", "node_id", "host")


@dataclass(frozen=True)
class Link:
    label: str
    template: str

    def filled(self, values: Mapping[str, str]) -> str:
        return _PLACEHOLDER.sub(lambda found: quote(values[found[1]], safe=""), self.template)


@dataclass(frozen=True)
class NamedCluster:
    name: str
    context: str
    namespaces: tuple[str, ...] = ()  # none for all


def clusters(text: str) -> tuple[NamedCluster, ...]:
    found: dict[str, NamedCluster] = {}
    for entry in filter(None, map(str.strip, re.split(r"[,\n]", text))):
        head, *namespaces = re.sub(r"\s*=\s*", "=", entry).split()
        name, equals, context = head.partition("=")
        if not re.fullmatch(r"[\w.-]{1,63}", name, re.ASCII) or (equals and not context):
            raise ValueError(f"{entry!r} is not a cluster; write NAME=CONTEXT, then any namespaces, then a comma")
        if wrong := [namespace for namespace in namespaces if not is_namespace(namespace)]:
            raise ValueError(f"{wrong[0]!r} is not a namespace's name; put a comma between clusters")
        if name in found or any(cluster.context == (context or name) for cluster in found.values()):
            raise ValueError(f"{entry!r} repeats a name or a context; list each cluster once")
        found[name] = NamedCluster(name, context or name, tuple(dict.fromkeys(namespaces)))
    return tuple(found.values())


def redis_address(text: str) -> str:
    with suppress(ValueError):
        url = urlsplit(text)
        if url.scheme in ("redis", "rediss") and url.hostname and url.port != 0 and re.fullmatch(r"/?\d*", url.path):
            return text
    raise ValueError("write it as redis://:PASSWORD@HOST:PORT/0, or rediss:// for TLS")


def path(text: str) -> Path:
    try:
        return Path(text).expanduser().absolute()
    except RuntimeError:
        raise ValueError(f"{text!r} is in the home of no known user; write the whole path") from None


def object_name(text: str) -> tuple[str, str]:
    namespace, _, name = text.partition("/")
    if not namespace or not name or "/" in name:
        raise ValueError(f"{text!r} is not a ConfigMap; write it as NAMESPACE/NAME")
    return namespace, name


def words(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def namespaces(text: str) -> tuple[str, ...]:
    if wrong := [word for word in words(text) if not is_namespace(word)]:
        raise ValueError(f"{wrong[0]!r} is not a namespace's name")
    if not words(text):
        raise ValueError("it names no namespace")
    return tuple(dict.fromkeys(words(text)))


def line_count(text: str) -> int:
    if not text.isdecimal() or int(text) > MOST_LOG_LINES:
        raise ValueError(f"{text!r} is not a number of lines from 0 to {MOST_LOG_LINES}")
    return int(text)


def age(text: str) -> timedelta:
    if text.lower() == "forever":
        return FOR_EVER
    # Argo takes zero for "for ever", and 6m is easily meant as months.
    if (length := parse_duration(text)) < timedelta(hours=1):
        raise ValueError(f"{text!r} is under an hour; write an age like 90d, or forever")
    return length


def one_of(choices: tuple[str, ...], text: str) -> str:
    if text not in choices:
        raise ValueError(f"{text!r} is not one of its values; write {' or '.join(choices)}")
    return text


def switch(text: str) -> bool:
    if text.lower() not in ("true", "false", "1", "0", "yes", "no", "on", "off"):
        raise ValueError(f"{text!r} is neither true nor false")
    return text.lower() in ("true", "1", "yes", "on")


def subjects(text: str) -> tuple[str, ...]:
    """By commas alone, since a group's name can hold a space. One that holds a comma is in double quotes."""
    try:
        rows = list(csv.reader(text.splitlines(), skipinitialspace=True, strict=True))
    except csv.Error:
        raise ValueError("a double quote is not closed, or is not followed by a comma") from None
    return tuple(filter(None, (name.strip() for row in rows for name in row)))


def networks(text: str) -> tuple[IPv4Network | IPv6Network, ...]:
    found = tuple(ip_network(word, strict=False) for word in words(text))
    if any(network.prefixlen == 0 for network in found):
        raise ValueError("that would trust every address; name only the proxy's")
    return found


def header_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9-]+", text):
        raise ValueError(f"{text!r} is not a header's name; write it like X-Forwarded-Email")
    return text


def public_address(text: str) -> str:
    if not re.fullmatch(r"(/(?!\.+(/|$))[\w.~-]+)*", urlsplit(url := base_address(text)).path, re.ASCII):
        raise ValueError(f"the path of {text!r} may hold only letters, digits and . _ ~ -")
    return url


def console_address(text: str) -> str:
    parts = urlsplit(address := public_address(text))
    if parts.scheme != "https" and parts.hostname not in ("localhost", "127.0.0.1", "::1"):
        raise ValueError(f"a token would travel to {text!r} in the clear; use https://, or `kubectl port-forward`")
    return address


def token(text: str) -> str:
    if not re.fullmatch(r"refloat_[\w-]{1,200}", text, re.ASCII):
        raise ValueError("it is not one that `refloat token create` prints")
    return text


def issuer(text: str) -> str:
    if urlsplit(web_address(text)).scheme != "https" and urlsplit(text).hostname not in ("localhost", "127.0.0.1"):
        raise ValueError(f"{text!r} is not an https:// address")
    return text


def table_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w{0,62}", text, re.ASCII):
        raise ValueError(f"{text!r} is not a table's name")
    return text


def web_address(text: str) -> str:
    if not re.fullmatch(r"https?://\S+", text) or not urlsplit(text).hostname:
        raise ValueError(f"{text!r} is not an http:// or https:// address")
    return text


def base_address(text: str) -> str:
    if re.search(r"[?#$]", web_address(text)):
        raise ValueError(f"{text!r} is more than a base address; write it like https://argo.example.com")
    return text.rstrip("/")


def links(known: tuple[str, ...], text: str) -> tuple[Link, ...]:
    """A label may hold spaces and a URL may not, so a space after the URL ends an entry."""
    found_links: list[Link] = []
    while text:
        if not (entry := re.match(r"((?:(?!://)[^=\n])+)=\s*(\S+)\s*", text)):
            raise ValueError(f"{text!r} is not a link; write LABEL=URL, with %20 for a space in the URL")
        for found in _PLACEHOLDER.finditer(entry[2]):
            if found[1] not in known or not found[0].endswith("}"):
                choices = ", ".join(f"${{{name}}}" for name in known)
                raise ValueError(f"{found[0]} is not a placeholder; choose from {choices}")
        if any(link.label == entry[1].strip() for link in found_links):
            raise ValueError(f"two links are called {entry[1].strip()!r}; give each its own label")
        found_links.append(Link(entry[1].strip(), web_address(entry[2])))
        text = text[entry.end() :]
    return tuple(found_links)
