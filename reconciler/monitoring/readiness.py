from collections.abc import Sequence

from django.db import Error

from reconciler.models import Coverage
from reconciler.targets.target import Target


def readiness(targets: Sequence[Target]) -> tuple[int, str]:
    """The status and body of `/readyz`. One cluster that is current will do. Anyone may ask, so it does not say why."""
    try:
        is_ready = not all(map(is_view_stale, targets))
    except Error:
        is_ready = False
    return (200, "ok\n") if is_ready else (503, "not ready\n")


def is_view_stale(target: Target) -> bool:
    return not all(
        any(coverage.is_live for coverage in Coverage.objects.of(target.cluster_id, name)) for name in target.namespaces
    )
