"""Settings, read from REFLOAT_* environment variables. docs/settings.md describes each."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

from reconciler.durations import parse_duration
from reconciler.errors import RefloatError


def _default_home() -> Path:
    from platformdirs import user_data_path

    return user_data_path("refloat", appauthor=False)


def _folder(text: str) -> Path:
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


@dataclass(frozen=True)
class Settings:
    home: Path = field(default_factory=_default_home)
    cluster_name: str = ""
    controller_configmap: tuple[str, str] | None = None
    wake_window: timedelta = timedelta(hours=2)
    verify_timeout: timedelta = timedelta(minutes=2)
    allowed_hosts: tuple[str, ...] = ()


PARSERS: dict[str, Callable[[str], Any]] = {
    "home": _folder,
    "cluster_name": str,
    "controller_configmap": _object_name,
    "wake_window": parse_duration,
    "verify_timeout": parse_duration,
    "allowed_hosts": _words,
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
