from django.db import Error

from reconciler.engine.daemon import is_view_stale
from reconciler.engine.target import Target


def readiness(target: Target) -> tuple[int, str]:
    """The status and body of `/readyz`. Anyone may ask, so it does not say why."""
    try:
        is_ready = not is_view_stale(target)
    except Error:
        is_ready = False
    return (200, "ok\n") if is_ready else (503, "not ready\n")
