"""Static files, straight from the package, so that nothing has to be collected."""

import hashlib
import mimetypes
from functools import cache
from pathlib import Path

from django.contrib.auth.decorators import login_not_required
from django.contrib.staticfiles import finders
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_safe

_FROM_HTMX = "django_htmx/htmx-2.min.js"
_TYPES = {".js": "text/javascript", ".css": "text/css"}  # Windows' registry may say otherwise


@cache
def _files() -> dict[str, bytes]:
    found = (
        (name.replace("\\", "/"), storage) for finder in finders.get_finders() for name, storage in finder.list([])
    )
    return {
        name: Path(storage.path(name)).read_bytes()
        for name, storage in found
        if name.startswith("refloat/") or name == _FROM_HTMX
    }


@cache
def _version() -> str:
    return hashlib.blake2s(repr(sorted(_files().items())).encode(), digest_size=5).hexdigest()


def asset_url(name: str) -> str:
    """The version is a folder, so that the imports between scripts carry it too."""
    return reverse("asset", args=[f"{_version()}/{name}"])


@login_not_required
@require_safe
def serve(request: HttpRequest, name: str) -> HttpResponse:
    version, _, rest = name.partition("/")
    if rest not in _files():
        raise Http404
    kind = _TYPES.get(Path(rest).suffix) or mimetypes.guess_type(rest)[0]
    caching = "public, max-age=31536000, immutable" if version == _version() else "no-cache"
    return HttpResponse(_files()[rest], content_type=kind, headers={"Cache-Control": caching})
