"""The stored copies of runs that have left the cluster."""

from datetime import datetime

import msgspec
from django.utils import timezone

from reconciler.argo import workflow as argo
from reconciler.argo.case import Case
from reconciler.argo.fleet import Name
from reconciler.argo.kinds import Kind
from reconciler.cluster.errors import ConflictError
from reconciler.cluster.reading import FreshCase
from reconciler.config import Settings
from reconciler.engine import storing
from reconciler.engine.choosing import Chooser, Copy
from reconciler.engine.previews import GoneError
from reconciler.engine.target import Target
from reconciler.models import Workflow, WorkflowBody, exclusive
from reconciler.models.base import decompress
from reconciler.plans.patches import patched
from reconciler.plans.writes import Write, digest
from reconciler.rules.archived import archived_case, diagnose_archived


def case_of(body: WorkflowBody, settings: Settings) -> Case:
    return archived_case(body.parsed(), body.parsed_pods(), settings)


def chooser(target: Target) -> Chooser:
    return Chooser(target.cluster, target.settings, target.grace, lambda name, uid: find(target, name, uid))


def find(target: Target, name: Name, uid: str) -> Copy | None:
    """With no `uid`, the newest of that name. For a run that the cluster has just said it lacks."""
    row = Workflow.objects.within(target.cluster_id, name[0]).run(name=name[1], **({"uid": uid} if uid else {}))
    if row is None or (body := WorkflowBody.objects.filter(workflow=row).first()) is None:
        return None
    if row.erased_at:
        raise GoneError(f"The archived copy of {row} has been erased, so there is nothing to act on.")
    case = case_of(body, target.settings)
    stored = FreshCase(case, target.cluster.now(), [(Kind.WORKFLOW, case.workflow.raw)])
    return Copy(stored, left_unseen=row.left_unseen or not row.gone_at)


def apply(row: Workflow, write: Write, settings: Settings) -> None:
    """Make a write that amends a copy, if that is still as it was read."""
    with exclusive():
        body = WorkflowBody.objects.filter(workflow=row, workflow__gone_at__isnull=False).first()
        if body is None or digest(manifest := decompress(body.manifest)) != write.body["sha256"]:
            raise ConflictError(f"The archived copy of {row} changed after it was read; try again.")
        amend(row, msgspec.json.encode(patched(msgspec.json.decode(manifest), write.body["patch"])), settings)


def judge(bodies: list[WorkflowBody], now: datetime) -> None:
    """Diagnose runs that have just been archived."""
    for body in bodies:
        verdict = storing.verdict_of(diagnose_archived(case_of(body, Settings()), now))
        if verdict["warnings"]:
            Workflow.objects.filter(pk=body.pk).update(**verdict)


def amend(row: Workflow, manifest: bytes, settings: Settings) -> None:
    """Replace the copy with a repaired one, which no import then undoes. Call it inside `exclusive`."""
    now, body = timezone.now(), WorkflowBody.objects.get(workflow=row)
    case = archived_case(argo.Workflow.parse(manifest), body.parsed_pods(), settings)
    row.refresh_from_db()
    row.assign(storing.columns_of(diagnose_archived(case, now), now) | {"amended_at": now})
    storing.save([storing.Record.of(row, manifest, decompress(body.pods), case.workflow.meta.labels)], stored_at=None)
