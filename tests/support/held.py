from datetime import UTC, datetime, timedelta

from reconciler.argo.objects.keys import COMPLETED, GC_FINALIZER
from tests.support.kinds import KINDS


def hold(kube, number, minutes_ago=0, prefix="held"):
    """Deleted workflows that only their finalizer keeps. Repairing one needs no controller."""
    for name in (f"{prefix}-{index}" for index in range(number)):
        status = {"phase": "Succeeded", "finishedAt": "2026-01-01T00:00:00Z"}
        kube.add_workflow(name, status, finalizers=[GC_FINALIZER], labels={COMPLETED: "true"})
        kube.delete("Workflow", name)
        if minutes_ago:
            at = f"{datetime.now(UTC) - timedelta(minutes=minutes_ago):%Y-%m-%dT%H:%M:%SZ}"
            times = {"creationTimestamp": at, "deletionTimestamp": at}
            kube.plane.overwrite_metadata(KINDS["Workflow"], kube.namespace, name, times)
