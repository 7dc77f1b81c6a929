"""The first that sees a request: it undoes what a proxy has hidden, and refuses a body that is too large."""

from typing import Any

from django.conf import settings
from django.urls import set_script_prefix

from console.server import limits
from console.server.assets import Application


def gateway(application: Application) -> Application:
    async def serve(scope: Any, receive: Any, send: Any) -> None:
        scope = _as_the_browser_sent_it(scope)
        prefix = settings.REFLOAT.sub_path
        set_script_prefix(prefix)
        limit = limits.LARGEST_DUMP if scope["path"].removeprefix(prefix) in limits.TAKE_DUMPS else limits.LARGEST_BODY
        if scope["type"] != "http" or int(dict(scope["headers"]).get(b"content-length", 0)) <= limit:
            return await application(scope, receive, send)
        await send({"type": "http.response.start", "status": 413, "headers": [(b"content-type", b"application/json")]})
        await send({"type": "http.response.body", "body": limits.too_large(limit)})
        return None

    return serve


def _as_the_browser_sent_it(scope: dict[str, Any]) -> dict[str, Any]:
    prefix = settings.REFLOAT.sub_path
    path = scope["path"]
    # daphne takes `root_path` from a header, and links made with it would be kept for other readers.
    restored = {"root_path": prefix, "path": path if f"{path}/".startswith(f"{prefix}/") else prefix + path}
    is_plain = dict(scope["headers"]).get(b"x-forwarded-proto") == b"http"
    is_secure = settings.REFLOAT.public_url.startswith("https:") and not is_plain
    return scope | restored | {"scheme": "https" if is_secure else "http"}
