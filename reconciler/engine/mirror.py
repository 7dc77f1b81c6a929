"""Storing what was seen of a cluster. Every step is safe to repeat, and safe beside another process doing the same."""

import re
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import msgspec
from django.db import transaction
from django.utils import timezone

from reconciler.argo import workflow as argo
from reconciler.argo.pods import Pod
from reconciler.engine import incidents, remains
from reconciler.models import Incident, Label, Revision, Workflow, WorkflowBody
from reconciler.models.base import compress, decompress
from reconciler.models.workflow import UNFINISHED
from reconciler.rules.diagnosis import Diagnosis
from reconciler.rules.records import warnings_of
from reconciler.rules.why import why_of

BATCH = 200
# A lower resourceVersion comes from a slower reader, unless it lasts: then etcd was restored.
_READERS_LAG_AT_MOST = timedelta(minutes=10)


class _Change(NamedTuple):
    row: Workflow
    body: WorkflowBody
    incidents: list[Incident]
    labels: Mapping[str, str]


def record(
    cluster_id: int,
    diagnoses: Sequence[Diagnosis],
    read_at: datetime,
    departed_pods: Mapping[str, list[Pod]] | None = None,
) -> None:
    """Store workflows, with their pods' states and their incidents. `departed_pods` is by workflow UID."""
    for diagnosis in diagnoses:
        if diagnosis.case.workflow.is_gone:
            remains.record(cluster_id, diagnosis)
    diagnoses = [each for each in diagnoses if not each.case.workflow.is_gone]
    for start in range(0, len(diagnoses), BATCH):
        with transaction.atomic():
            _record_batch(cluster_id, diagnoses[start : start + BATCH], read_at, departed_pods or {})


def mark_gone(cluster_id: int, uids: Collection[str], unseen: bool = False) -> None:
    uids = list(uids)
    for start in range(0, len(uids), BATCH):
        with transaction.atomic():
            rows = Workflow.objects.filter(cluster=cluster_id, uid__in=uids[start : start + BATCH]).live()
            now = timezone.now()
            Incident.objects.open().filter(workflow__in=rows).update(closed_at=now)
            rows.update(gone_at=now, left_unseen=unseen, stuck_kind="", warnings=None, revision=Revision.advance())


def mark_missing(cluster_id: int, namespace: str, present: Collection[str], listed_at: datetime) -> None:
    """After a whole list, and only then, a run that it lacks has been deleted. One stored since may just be newer."""
    known = Workflow.objects.within(cluster_id, namespace).live().filter(stored_at__lt=listed_at)
    mark_gone(cluster_id, set(known.values_list("uid", flat=True)).difference(present), unseen=True)


def _record_batch(
    cluster_id: int, diagnoses: Sequence[Diagnosis], read_at: datetime, departed: Mapping[str, list[Pod]]
) -> None:
    now = timezone.now()
    uids = [each.case.workflow.meta.uid for each in diagnoses]
    rows = {row.uid: row for row in Workflow.objects.filter(cluster=cluster_id, uid__in=uids)}
    pods = dict(WorkflowBody.objects.filter(workflow__in=rows.values()).values_list("workflow", "pods"))
    open_incidents = incidents.open_by_workflow(rows.values())
    changed: list[_Change] = []
    for diagnosis in diagnoses:
        workflow = diagnosis.case.workflow
        row = rows.get(workflow.meta.uid) or Workflow(cluster_id=cluster_id, uid=workflow.meta.uid)
        if row.pk and _is_behind(workflow, row, read_at, now):
            continue
        is_same_object = row.resource_version == workflow.meta.resource_version
        touched, stuck_kind = incidents.revise(row, open_incidents[row.pk], diagnosis, is_same_object, now)
        columns = _columns(diagnosis, now) | {"stuck_kind": stuck_kind}
        earlier = decompress(pods[row.pk]) if row.pk in pods else b"[]"
        merged = _merged_pods(earlier, [*departed.get(row.uid, ()), *diagnosis.case.pods])
        if row.pk and not touched and merged == earlier and all(getattr(row, k) == v for k, v in columns.items()):
            continue
        for column, value in columns.items():
            setattr(row, column, value)
        body = WorkflowBody(workflow=row, manifest=compress(workflow.raw), pods=compress(merged))
        changed.append(_Change(row, body, touched, workflow.meta.labels))
    if changed:
        _save(changed, now)


def _save(changed: list[_Change], now: datetime) -> None:
    revision = Revision.advance()
    rows, bodies = [each.row for each in changed], [each.body for each in changed]
    for row in rows:
        row.revision, row.stored_at = revision, now
    columns = [field.name for field in Workflow._meta.concrete_fields if field.name not in ("id", "uid", "cluster")]
    Workflow.objects.bulk_create(rows, update_conflicts=True, unique_fields=["uid", "cluster"], update_fields=columns)
    WorkflowBody.objects.bulk_create(
        bodies, update_conflicts=True, unique_fields=["workflow"], update_fields=["manifest", "pods"]
    )
    _save_labels(changed)
    for each in changed:
        for incident in each.incidents:
            incident.save()


def _save_labels(changed: list[_Change]) -> None:
    wanted = {(each.row.pk, key, value) for each in changed for key, value in each.labels.items()}
    rows = Label.objects.filter(workflow__in=[each.row for each in changed])
    stored = {label[1:]: label[0] for label in rows.values_list("pk", "workflow", "key", "value")}
    if outdated := [pk for label, pk in stored.items() if label not in wanted]:
        Label.objects.filter(pk__in=outdated).delete()
    Label.objects.bulk_create(Label(workflow_id=pk, key=key, value=value) for pk, key, value in wanted - stored.keys())


def _is_behind(workflow: argo.Workflow, row: Workflow, read_at: datetime, now: datetime) -> bool:
    if row.gone_at:
        return not row.left_unseen or row.gone_at > read_at
    ours, theirs = workflow.meta.resource_version, row.resource_version
    is_older = ours.isdecimal() and theirs.isdecimal() and int(ours) < int(theirs)
    return is_older and now - row.stored_at < _READERS_LAG_AT_MOST


def _columns(diagnosis: Diagnosis, now: datetime) -> dict[str, Any]:
    workflow = diagnosis.case.workflow
    meta, status = workflow.meta, workflow.status
    start, end = status.started_at, status.finished_at
    progress = re.fullmatch(r"(\d{1,9})/(\d{1,9})", status.progress)
    return {
        "namespace": meta.namespace,
        "name": meta.name,
        "resource_version": meta.resource_version,
        "phase": "Unknown" if workflow.problem else status.phase[:32] or "Pending",
        "message": status.message[:2000].replace("\0", ""),
        "steps_done": int(progress[1]) if progress else 0,
        "steps_total": int(progress[2]) if progress else 0,
        "template": workflow.template_name[:253],
        "cron": workflow.cron,
        "created_at": meta.creation_timestamp or now,
        "started_at": status.started_at,
        "finished_at": status.finished_at,
        "seconds": max(0, int((end - start).total_seconds())) if start and end else UNFINISHED,
        "is_deleting": workflow.is_deleting,
        "problem": workflow.problem,
        "warnings": msgspec.json.decode(msgspec.json.encode(warnings_of(diagnosis))) or None,
        "why": msgspec.json.decode(msgspec.json.encode(why_of(diagnosis))),
        "gone_at": None,
        "left_unseen": False,
    }


def _merged_pods(earlier: bytes, seen: list[Pod]) -> bytes:
    if not seen:
        return earlier
    pods = {pod.meta.name: pod for pod in msgspec.json.decode(earlier, type=list[Pod])}
    for pod in seen:
        known = pods.get(pod.meta.name)
        # A pod never comes back to life, so that would be a slower reader's view.
        if not (known and known.meta.uid == pod.meta.uid and known.has_ended and not pod.has_ended):
            pods[pod.meta.name] = pod.for_the_record()
    return msgspec.json.encode(list(pods.values()))
