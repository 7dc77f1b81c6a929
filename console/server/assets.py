"""Static files, straight from the package, so that nothing has to be collected.

They are answered ahead of Django, whose middleware costs more than a page's many small scripts do to run.
servestatic and whitenoise compress only collected files, and would send 3.5 times the bytes in seven stylesheets.
"""

import gzip
import hashlib
import re
from collections.abc import Awaitable, Callable
from functools import cache
from pathlib import Path
from typing import Any

from django.contrib.staticfiles import finders
from django.urls import reverse

Application = Callable[[Any, Any, Any], Awaitable[None]]

_FROM_LIBRARIES = ("django_htmx/htmx-2.min.js", "ninja/swagger-ui-bundle.js", "ninja/swagger-ui.css")
_TYPES = {".js": b"text/javascript; charset=utf-8", ".css": b"text/css; charset=utf-8", ".svg": b"image/svg+xml"}


@cache
def _files() -> dict[str, bytes]:
    listed = ((name, storage) for finder in finders.get_finders() for name, storage in finder.list([]))
    paths = {name.replace("\\", "/"): Path(storage.path(name)) for name, storage in listed}
    files = {
        name: path.read_bytes()
        for name, path in paths.items()
        if name.startswith("refloat/") or name in _FROM_LIBRARIES
    }
    # One stylesheet, since each would hold up the first paint. The tokens come first.
    others = [files.pop(name) for name in sorted(files) if re.fullmatch(r"refloat/(?!style\.).*\.css", name)]
    return files | {"refloat/style.css": b"\n".join([files["refloat/style.css"], *others])}


@cache
def _version() -> str:
    return hashlib.blake2s(b"".join(content for _, content in sorted(_files().items())), digest_size=5).hexdigest()


@cache
def _gzipped(name: str) -> bytes:
    return gzip.compress(_files()[name])


def asset_url(name: str) -> str:
    """The version is a folder, so that the imports between scripts carry it too."""
    return reverse("asset", args=[f"{_version()}/{name}"])


@cache
def with_imports(*modules: str) -> list[str]:
    """These scripts and all that they import, which a browser would otherwise discover in waves."""
    names = [f"refloat/{module}.js" for module in modules]
    for name in names:
        imported = re.findall(r'^import .*"\./(.+)";', _files()[name].decode(), re.MULTILINE)
        names += [path for module in imported if (path := f"refloat/{module}") not in names]
    return names


def serving_assets(application: Application) -> Application:
    prefix = reverse("asset", args=["-"]).removesuffix("-")

    async def serve(scope: Any, receive: Any, send: Any) -> None:
        version, _, name = scope["path"].removeprefix(prefix).partition("/")
        if not scope["path"].startswith(prefix) or name not in _files() or scope["method"] not in ("GET", "HEAD"):
            return await application(scope, receive, send)
        takes_gzip = b"gzip" in dict(scope["headers"]).get(b"accept-encoding", b"")
        body = _gzipped(name) if takes_gzip else _files()[name]
        headers = [
            (b"content-type", _TYPES[Path(name).suffix]),
            (b"content-length", b"%d" % len(body)),
            (b"cache-control", b"public, max-age=31536000, immutable" if version == _version() else b"no-cache"),
            (b"vary", b"Accept-Encoding"),
            (b"x-content-type-options", b"nosniff"),
            *([(b"content-encoding", b"gzip")] if takes_gzip else []),
        ]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body if scope["method"] == "GET" else b""})
        return None

    return serve
