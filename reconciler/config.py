"""Settings, read from REFLOAT_* environment variables. docs/settings.md describes each."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from reconciler.addresses import POSTGRESQL, DatabaseAddress, parse_address
from reconciler.durations import parse_duration
from reconciler.errors import RefloatError

MOST_LOG_LINES = 5000
_FOR_EVER = timedelta.max
_PLACEHOLDER = re.compile(r"\$\{([^}]*)\}?")
_OF_A_WORKFLOW = ("cluster", "namespace", "name", "uid", "start", "end", "start_ms", "end_ms")
_OF_A_POD = (*_OF_A_WORKFLOW, "pod", "pod_uid", "node_id", "host")


@dataclass(frozen=True)
class Link:
    label: str
    template: str

    def filled(self, values: Mapping[str, str]) -> str:
        return _PLACEHOLDER.sub(lambda found: quote(values[found[1]], safe=""), self.template)


@dataclass(frozen=True)
class Retention:
    """How long the archive keeps things. None is for ever."""

    runs: timedelta | None
    failed_runs: timedelta | None
    audit: timedelta | None

    @property
    def is_set(self) -> bool:
        return bool(self.runs or self.failed_runs or self.audit)

    def is_past(self, phase: str, ended_at: datetime | None, now: datetime) -> bool:
        age = self.runs if phase == "Succeeded" else self.failed_runs
        return bool(age and ended_at and now - ended_at > age)


def _default_home() -> Path:
    from platformdirs import user_data_path

    return user_data_path("refloat", appauthor=False)


def _path(text: str) -> Path:
    try:
        return Path(text).expanduser().absolute()
    except RuntimeError:
        raise ValueError(f"{text!r} is in the home of no known user; write the whole path") from None


def _object_name(text: str) -> tuple[str, str]:
    namespace, _, name = text.partition("/")
    if not namespace or not name or "/" in name:
        raise ValueError(f"{text!r} is not a ConfigMap; write it as NAMESPACE/NAME")
    return namespace, name


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def _line_count(text: str) -> int:
    if not text.isdecimal() or int(text) > MOST_LOG_LINES:
        raise ValueError(f"{text!r} is not a number of lines from 0 to {MOST_LOG_LINES}")
    return int(text)


def _age(text: str) -> timedelta:
    if text.lower() == "forever":
        return _FOR_EVER
    # Argo takes zero for "for ever", and 6m is easily meant as months.
    if (age := parse_duration(text)) < timedelta(hours=1):
        raise ValueError(f"{text!r} is under an hour; write an age like 90d, or forever")
    return age


def _log_format(text: str) -> str:
    if text not in ("plain", "json"):
        raise ValueError(f"{text!r} is not a log format; write plain or json")
    return text


def _table_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w{0,62}", text, re.ASCII):
        raise ValueError(f"{text!r} is not a table's name")
    return text


def _web_address(text: str) -> str:
    if not re.fullmatch(r"https?://\S+", text) or not urlsplit(text).hostname:
        raise ValueError(f"{text!r} is not an http:// or https:// address")
    return text


def _base_address(text: str) -> str:
    if re.search(r"[?#$]", _web_address(text)):
        raise ValueError(f"{text!r} is more than a base address; write it like https://argo.example.com")
    return text.rstrip("/")


def _links(known: tuple[str, ...], text: str) -> tuple[Link, ...]:
    """A label may hold spaces and a URL may not, so a space after the URL ends an entry."""
    links: list[Link] = []
    while text:
        if not (entry := re.match(r"((?:(?!://)[^=\n])+)=\s*(\S+)\s*", text)):
            raise ValueError(f"{text!r} is not a link; write LABEL=URL, with %20 for a space in the URL")
        for found in _PLACEHOLDER.finditer(entry[2]):
            if found[1] not in known or not found[0].endswith("}"):
                choices = ", ".join(f"${{{name}}}" for name in known)
                raise ValueError(f"{found[0]} is not a placeholder; choose from {choices}")
        if any(each.label == entry[1].strip() for each in links):
            raise ValueError(f"two links are called {entry[1].strip()!r}; give each its own label")
        links.append(Link(entry[1].strip(), _web_address(entry[2])))
        text = text[entry.end() :]
    return tuple(links)


@dataclass(frozen=True)
class Settings:
    home: Path = field(default_factory=_default_home)
    cluster_name: str = ""
    policy: Path | None = None
    public_url: str = ""
    log_format: str = "plain"
    controller_configmap: tuple[str, str] | None = None
    wake_window: timedelta = timedelta(hours=2)
    verify_timeout: timedelta = timedelta(minutes=2)
    allowed_hosts: tuple[str, ...] = ()
    keep_log_lines: int = 0
    argo_url: str = ""
    workflow_links: tuple[Link, ...] = ()
    pod_links: tuple[Link, ...] = ()
    database_url: DatabaseAddress | None = None
    argo_database_url: DatabaseAddress | None = None
    argo_cluster_name: str = "default"
    argo_offload_table: str = "argo_workflows"
    keep_runs: timedelta | None = None
    keep_failed_runs: timedelta | None = None
    keep_audit: timedelta | None = None

    @property
    def retention(self) -> Retention:
        ages = (self.keep_runs, self.keep_failed_runs or self.keep_runs, self.keep_audit)
        return Retention(*(None if age == _FOR_EVER else age for age in ages))


PARSERS: dict[str, Callable[[str], Any]] = {
    "home": _path,
    "cluster_name": str,
    "policy": _path,
    "public_url": _base_address,
    "log_format": _log_format,
    "controller_configmap": _object_name,
    "wake_window": parse_duration,
    "verify_timeout": parse_duration,
    "allowed_hosts": _words,
    "keep_log_lines": _line_count,
    "argo_url": _base_address,
    "workflow_links": partial(_links, _OF_A_WORKFLOW),
    "pod_links": partial(_links, _OF_A_POD),
    "database_url": partial(parse_address, engines=(POSTGRESQL,)),
    "argo_database_url": parse_address,
    "argo_cluster_name": str,
    "argo_offload_table": _table_name,
    "keep_runs": _age,
    "keep_failed_runs": _age,
    "keep_audit": _age,
}


def load_settings() -> Settings:
    values = {}
    for name, parse in PARSERS.items():
        variable = f"REFLOAT_{name.upper()}"
        if text := os.environ.get(variable, "").strip():
            try:
                values[name] = parse(text)
            except ValueError as error:
                raise RefloatError(f"{variable}: {error}.") from None
    return Settings(**values)
