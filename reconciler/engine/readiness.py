from collections.abc import Sequence

from django.db import Error

from reconciler.engine.daemon import is_view_stale
from reconciler.engine.target import Target


def readiness(targets: Sequence[Target]) -> tuple[int, str]:
    """The status and body of `/readyz`. One cluster that is current will do. Anyone may ask, so it does not say why."""
    try:
        is_ready = not all(map(is_view_stale, targets))
    except Error:
        is_ready = False
    return (200, "ok\n") if is_ready else (503, "not ready\n")
