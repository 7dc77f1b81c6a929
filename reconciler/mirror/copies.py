"""The stored copies of runs that have left the cluster."""

from collections.abc import Collection
from datetime import datetime

import msgspec

from reconciler.argo import Case
from reconciler.argo import workflow as argo
from reconciler.cluster import ConflictError
from reconciler.conf import Settings
from reconciler.mirror import storing
from reconciler.models import Workflow, WorkflowBody, decompress, exclusive
from reconciler.plans import Write, digest
from reconciler.plans.patches import patched
from reconciler.rules import archived_case, diagnose_archived
from reconciler.utils import clock


def case_of(body: WorkflowBody, settings: Settings) -> Case:
    return archived_case(body.parsed(), body.parsed_pods(), settings)


def apply(row: Workflow, write: Write, settings: Settings) -> None:
    """Make a write that amends a copy, if that is still as it was read."""
    with exclusive():
        body = WorkflowBody.objects.filter(workflow=row, workflow__gone_at__isnull=False).first()
        if body is None or digest(manifest := decompress(body.manifest)) != write.body["sha256"]:
            raise ConflictError(f"The archived copy of {row} changed after it was read; try again.")
        amend(row, msgspec.json.encode(patched(msgspec.json.decode(manifest), write.body["patch"])), settings)


def judge(bodies: list[WorkflowBody], now: datetime, were_stuck: Collection[int] = ()) -> None:
    """Diagnose runs that have just been archived."""
    for body in bodies:
        verdict = storing.verdict_of(diagnose_archived(case_of(body, Settings()), now), decompress(body.pods))
        if verdict["warnings"] or body.pk in were_stuck:  # the latter's sentence was about the cluster
            Workflow.objects.filter(pk=body.pk).update(**verdict)


def amend(row: Workflow, manifest: bytes, settings: Settings) -> None:
    """Replace the copy with a repaired one, which no import then undoes. Call it inside `exclusive`."""
    now = clock.now()
    body = WorkflowBody.objects.get(workflow=row)
    case = archived_case(argo.Workflow.parse(manifest), body.parsed_pods(), settings)
    row.refresh_from_db()
    row.assign(storing.columns_of(diagnose_archived(case, now), now) | {"amended_at": now})
    storing.save([storing.Record.of(row, manifest, decompress(body.pods), case.workflow.meta.labels)], stored_at=None)
