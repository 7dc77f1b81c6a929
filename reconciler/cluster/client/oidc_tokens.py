"""The kubeconfig's `auth-provider: oidc`. Where refresh tokens rotate, one that is not saved signs kubectl out."""

import logging
import shutil
import ssl
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import certifi
import yaml

from reconciler.argo import Json, mapping, mappings

log = logging.getLogger(__name__)

_TOKENS = ("id-token", "refresh-token")
_AUTHORITY = "idp-certificate-authority"
_refreshing = threading.Lock()  # two clusters can share one user, and each refresh token works once


@contextmanager
def saving_tokens(user: Json, user_name: str, file: Path) -> Iterator[None]:
    """Around the client's own refresh, which changes only `user`, its copy of the entry in that file."""
    provider = mapping(user, "auth-provider")
    if provider.get("name") != "oidc":
        yield
        return
    settings = mapping(provider, "config")
    if f"{_AUTHORITY}-data" not in settings:
        # Given no authority, the client would send the refresh token without checking the issuer's certificate.
        settings.setdefault(_AUTHORITY, ssl.get_default_verify_paths().cafile or certifi.where())
    with _refreshing:
        saved = _tokens(_settings_in(yaml.safe_load(file.read_bytes()), user_name))
        settings.update(saved)
        try:
            yield
        finally:
            if _tokens(settings) != saved:
                _save(file.resolve(), user_name, _tokens(settings))


def _settings_in(config: Json, user_name: str) -> Json:
    entry = next((user for user in mappings(config.get("users")) if user.get("name") == user_name), None)
    return mapping(entry, "user", "auth-provider", "config")


def _tokens(settings: Json) -> Json:
    return {key: settings[key] for key in _TOKENS if key in settings}


def _save(file: Path, user_name: str, tokens: Json) -> None:
    """In one step, so that kubectl never reads half a file."""
    try:
        config = yaml.safe_load(file.read_bytes())
        _settings_in(config, user_name).update(tokens)
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=file.parent, delete=False) as draft:
            yaml.safe_dump(config, draft, sort_keys=False)
        shutil.copymode(file, draft.name)
        Path(draft.name).replace(file)
    except OSError as error:
        log.warning("The renewed OIDC token could not be saved in %s (%s); sign in again.", file, error.strerror)
