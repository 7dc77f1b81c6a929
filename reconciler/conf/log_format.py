"""Log lines, plain or JSON, with secrets masked. Masking comes last, so that it covers tracebacks and libraries."""

import json
import logging
import os
import re
import threading
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

from reconciler.utils import clock

_MASK = "***"
_URL = re.compile(r"\b([a-z][a-z0-9+]{0,20})://(\S*[^\s'\")\],.;:])", re.IGNORECASE)
_PLAIN_HOSTS = ("http", "https", "postgres", "postgresql", "mysql", "mariadb")  # elsewhere the host can be a token
_NAMED = r"token|password|passwd|secret|api[_-]?key|routing[_-]?key|signature"
_AFTER = (
    re.compile(r"\b((?:Bearer|GenieKey) +)[^\s'\"]+", re.IGNORECASE),
    re.compile(r"(Authorization['\"]?[:=] *['\"]?Basic +)[^\s'\"]+", re.IGNORECASE),
    re.compile(rf"((?:{_NAMED})(?:=|%3D)['\"]?)[^\s&'\"]+", re.IGNORECASE),
    re.compile(rf"((?:{_NAMED})['\"]: *\[?['\"])[^'\"]+", re.IGNORECASE),
    re.compile(r"(with url: /)\S+"),  # how urllib3 names a path
)
_DATABASE_FAULTS = ("OperationalError", "InterfaceError", "InternalError")
_known: frozenset[str] = frozenset()


def mask(*secrets: str) -> None:
    """Mask these from now on, wherever they stand. One of a letter or two would only garble the log."""
    global _known
    _known |= {secret for secret in secrets if len(secret) > 3}


def mask_urls(urls: Iterable[str]) -> None:
    """A library may quote one part of a receiver's URL: its password, or anything that looks like a token."""
    for url in urls:
        parts = [part for part in re.split(r"[/:@?&=,]", url) if re.fullmatch(r"(?=.*[0-9A-Z])[^.]{8,}", part)]
        parts += re.findall(r"://[^/:@]*:([^/]+)@", url)
        mask(url, *parts, *map(unquote, parts))


def masked(text: str) -> str:
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, _MASK)
    for pattern in _AFTER:
        text = pattern.sub(rf"\1{_MASK}", text)
    return _URL.sub(_without_secrets, text)


def _without_secrets(url: re.Match[str]) -> str:
    scheme, rest = url.groups()
    place, more = re.findall(r"([^/?#]*)(.*)", rest)[0]
    if scheme.lower() not in _PLAIN_HOSTS or "@" in more:  # a password may hold a slash
        return f"{scheme}://{_MASK}"
    return f"{scheme}://{place.rpartition('@')[2]}" + (f"/{_MASK}" if more.strip("/") else "")


def is_database_fault(error: BaseException | None) -> bool:
    """It is down, full or locked, as opposed to being misused."""
    return type(error).__module__ == "django.db.utils" and type(error).__name__ in _DATABASE_FAULTS


def _in_one_line(record: logging.LogRecord) -> bool:
    """An outage fails every loop and request, and where it struck tells nothing."""
    if record.exc_info and is_database_fault(error := record.exc_info[1]):
        record.msg = f"{record.getMessage()}: the database cannot be used ({' '.join(str(error).split())})"
        record.args = record.exc_info = record.exc_text = None
    return True


def _is_no_probe(record: logging.LogRecord) -> bool:
    """Django logs each 503 as an error, and "not ready yet" is none."""
    return getattr(getattr(record, "request", None), "path_info", "") != "/readyz" or bool(record.exc_info)


class PlainFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        return masked(super().format(record))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        trace = self.formatException(record.exc_info) if record.exc_info else ""
        return json_line(record.levelname, record.getMessage(), record.name, trace)


def is_json() -> bool:
    """Not from the settings, since a mistake in them must be logged too."""
    return os.environ.get("REFLOAT_LOG_FORMAT", "").strip() == "json"


def json_line(level: str, message: str, logger: str = "refloat", trace: str = "") -> str:
    time = clock.now().isoformat(timespec="milliseconds").replace("+00:00", "Z")
    line = {"time": time, "level": level.lower(), "logger": logger, "message": masked(message)}
    return json.dumps(line | ({"exception": masked(trace)} if trace else {}))


def crash_report(trace: str) -> str:
    return json_line("error", "Refloat has failed", trace=trace) if is_json() else masked(trace).rstrip()


def configure(config: dict[str, Any]) -> None:
    """Also take in what Python would print past the log."""
    from logging.config import dictConfig

    dictConfig(config)
    for handler in logging.root.handlers:
        handler.addFilter(_is_no_probe)
        handler.addFilter(_in_one_line)
    logging.captureWarnings(True)
    if threading.excepthook is threading.__excepthook__:
        threading.excepthook = _log_dead_thread


def _log_dead_thread(death: threading.ExceptHookArgs) -> None:
    if death.exc_type is not SystemExit:
        logging.getLogger(__name__).error("A thread has failed", exc_info=death.exc_value)
