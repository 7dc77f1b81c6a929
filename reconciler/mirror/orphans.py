"""Incidents about what a deleted workflow has left behind. They hang on its archived record."""

from collections.abc import Collection
from datetime import datetime

from reconciler.argo import Kind
from reconciler.mirror import incidents, storing
from reconciler.models import Incident, Revision, Workflow, WorkflowBody, compress, exclusive
from reconciler.rules import Diagnosis
from reconciler.utils import clock


def record(cluster_id: int, diagnosis: Diagnosis, read_at: datetime) -> None:
    workflow = diagnosis.case.workflow
    now = clock.now()
    with exclusive():
        row = Workflow.objects.filter(cluster=cluster_id, uid=workflow.meta.uid).first()
        if row is None and not diagnosis.stuck:
            return
        if row and row.incidents.filter(repaired_by__ended_at__gt=read_at, closed_at__gt=read_at).exists():
            return  # this was read before another process repaired it
        row = row or _record_of_a_stranger(cluster_id, diagnosis)
        # Of a deleted run's parts only the pods are judged, so only a gap in those keeps an incident open.
        is_blind = not diagnosis.case.knows(Kind.POD)
        touched, stuck_kind = incidents.revise(row, list(row.incidents.open().of_diagnoses()), diagnosis, is_blind, now)
        if touched:
            Workflow.objects.filter(pk=row.pk).update(
                stuck_kind=stuck_kind, gone_at=row.gone_at or now, revision=Revision.advance()
            )
            for incident in touched:
                incident.save()


def clear(cluster_id: int, namespace: str, but: Collection[str]) -> None:
    """Close the incidents of deleted runs that have nothing left. `but` holds the UIDs of those that have."""
    archived = Workflow.objects.within(cluster_id, namespace).exclude(stuck_kind="").exclude(gone_at=None)
    if cleared := [pk for pk, uid in archived.values_list("pk", "uid") if uid not in but]:
        with exclusive():
            Workflow.objects.filter(pk__in=cleared).update(stuck_kind="", revision=Revision.advance())
            Incident.objects.open().stuck().filter(workflow__in=cleared).update(closed_at=clock.now())


def _record_of_a_stranger(cluster_id: int, diagnosis: Diagnosis) -> Workflow:
    """The run was deleted before Refloat ever saw it, so only its name is known."""
    workflow = diagnosis.case.workflow
    now = clock.now()
    row = Workflow.objects.create(
        cluster_id=cluster_id,
        uid=workflow.meta.uid,
        namespace=workflow.namespace,
        name=workflow.name,
        phase="Unknown",
        created_at=diagnosis.stuck[0].since,
        stored_at=now,
        gone_at=now,
        left_unseen=True,
        revision=Revision.advance(),
    )
    WorkflowBody.objects.create(workflow=row, manifest=compress(workflow.raw), pods=compress(storing.NO_PODS))
    return row
