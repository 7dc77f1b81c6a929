"""Storing what was seen of a cluster. Every step is safe to repeat, and safe beside another process doing the same."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta

from reconciler.argo import TERMINAL, Pod
from reconciler.argo import workflow as argo
from reconciler.mirror import copies, incidents, last_nodes, orphans, storing
from reconciler.models import Incident, Revision, Workflow, WorkflowBody, decompress, exclusive
from reconciler.rules import Diagnosis
from reconciler.utils import clock

BATCH = 200
# A lower resourceVersion comes from a slower reader, unless it lasts: then etcd was restored.
_READERS_LAG_AT_MOST = timedelta(minutes=10)
_LIVE = {
    "gone_at": None,
    "left_unseen": False,
    "is_imported": False,
    "amended_at": None,
    "erased_at": None,
    "erased_by": "",
}


def record(
    cluster_id: int,
    diagnoses: Sequence[Diagnosis],
    read_at: datetime,
    departed_pods: Mapping[str, list[Pod]] | None = None,
) -> None:
    """Store workflows, with their pods' states and their incidents. `departed_pods` is by workflow UID."""
    diagnoses = [diagnosis for diagnosis in diagnoses if _fits(diagnosis.case.workflow)]
    for diagnosis in diagnoses:
        if diagnosis.case.workflow.is_gone:
            orphans.record(cluster_id, diagnosis, read_at)
    diagnoses = [diagnosis for diagnosis in diagnoses if not diagnosis.case.workflow.is_gone]
    for start in range(0, len(diagnoses), BATCH):
        with exclusive():
            _record_batch(cluster_id, diagnoses[start : start + BATCH], read_at, departed_pods or {})


def mark_gone(cluster_id: int, uids: Collection[str], unseen: bool = False) -> None:
    uids = list(uids)
    for start in range(0, len(uids), BATCH):
        with exclusive():
            rows = Workflow.objects.filter(cluster=cluster_id, uid__in=uids[start : start + BATCH]).live()
            now = clock.now()
            Incident.objects.open().of_diagnoses().filter(workflow__in=rows).update(closed_at=now)
            ended = list(WorkflowBody.objects.filter(workflow__in=rows.filter(phase__in=TERMINAL)))
            were_stuck = set(rows.exclude(stuck_kind="").values_list("pk", flat=True))
            rows.update(gone_at=now, left_unseen=unseen, stuck_kind="", warnings=None, revision=Revision.advance())
            copies.judge(ended, now, were_stuck)


def mark_missing(cluster_id: int, namespace: str, present: Collection[str], listed_at: datetime) -> None:
    """After a whole list, and only then, a run that it lacks has been deleted. One stored since may just be newer."""
    known = Workflow.objects.within(cluster_id, namespace).live().filter(stored_at__lt=listed_at)
    mark_gone(cluster_id, set(known.values_list("uid", flat=True)).difference(present), unseen=True)


def _fits(workflow: argo.Workflow) -> bool:
    """No real run fails this, but a CronWorkflow can name anything, and PostgreSQL would refuse the whole batch."""
    meta = workflow.meta
    is_short = max(len(meta.name), len(meta.namespace)) <= 253 and len(meta.uid) <= 128
    return is_short and "\0" not in meta.name + meta.namespace + meta.uid


def _record_batch(
    cluster_id: int, diagnoses: Sequence[Diagnosis], read_at: datetime, departed: Mapping[str, list[Pod]]
) -> None:
    now = clock.now()
    uids = [diagnosis.case.workflow.meta.uid for diagnosis in diagnoses]
    rows = {row.uid: row for row in Workflow.objects.filter(cluster=cluster_id, uid__in=uids)}
    pods = dict(WorkflowBody.objects.filter(workflow__in=rows.values()).values_list("workflow", "pods"))
    open_incidents = incidents.open_by_workflow(rows.values())
    overtaken = incidents.changed_since(rows.values(), read_at)
    changed = list[storing.Record]()
    revised = list[Incident]()
    for diagnosis in diagnoses:
        workflow = diagnosis.case.workflow
        row = rows.get(workflow.meta.uid) or Workflow(cluster_id=cluster_id, uid=workflow.meta.uid)
        if row.pk and _is_behind(workflow, row, read_at, now):
            continue
        is_same_object = row.resource_version == workflow.meta.resource_version
        # Pods and task results change a diagnosis too, and their versions are not compared.
        if is_same_object and row.pk in overtaken:
            continue
        touched, stuck_kind = incidents.revise(row, open_incidents[row.pk], diagnosis, is_same_object, now)
        earlier = decompress(pods[row.pk]) if row.pk in pods else storing.NO_PODS
        merged = storing.merged_pods(earlier, [*departed.get(row.uid, ()), *diagnosis.case.pods])
        columns = storing.columns_of(diagnosis, now, merged) | _LIVE | {"stuck_kind": stuck_kind}
        manifest, has_other_nodes = last_nodes.manifest_to_store(row, workflow)
        is_quiet = not touched and not has_other_nodes and merged == earlier
        if row.pk and is_quiet and all(getattr(row, k) == v for k, v in columns.items()):
            continue
        row.assign(columns)
        changed.append(storing.Record.of(row, manifest, merged, workflow.meta.labels))
        revised += touched
    if changed:
        storing.save(changed, now)
    for incident in revised:
        incident.save()


def _is_behind(workflow: argo.Workflow, row: Workflow, read_at: datetime, now: datetime) -> bool:
    if row.gone_at:
        # An import takes in runs that are still in the cluster too.
        return not row.is_imported and (not row.left_unseen or row.gone_at > read_at)
    ours = workflow.meta.resource_version
    theirs = row.resource_version
    is_older = ours.isdecimal() and theirs.isdecimal() and int(ours) < int(theirs)
    return is_older and now - row.stored_at < _READERS_LAG_AT_MOST
