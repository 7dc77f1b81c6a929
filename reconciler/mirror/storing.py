"""Turning a diagnosed workflow into its row and its body."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from reconciler.argo import BAD, LONGEST_KEYWORDS, Pod, as_json, identity_of, keywords_of, series_of
from reconciler.argo import workflow as argo
from reconciler.db.upsert import upsert
from reconciler.mirror import masking
from reconciler.models import UNFINISHED, LabelSet, Revision, Workflow, WorkflowBody, compress
from reconciler.rules import Diagnosis, FindingRecord, warnings_of
from reconciler.rules.why.failed import why_failed
from reconciler.rules.why.why import why_of
from reconciler.utils import storable

NO_PODS = b"[]"


class Record(NamedTuple):
    row: Workflow
    body: WorkflowBody
    labels: Mapping[str, str]

    @classmethod
    def of(cls, row: Workflow, manifest: bytes, pods: bytes, labels: Mapping[str, str]) -> "Record":
        return cls(row, WorkflowBody(manifest=compress(masking.manifest(manifest)), pods=compress(pods)), labels)


def save(records: Sequence[Record], stored_at: datetime | None) -> None:
    """Add or replace runs. Call it inside `exclusive`. With no `stored_at`, each row keeps its own."""
    revision = Revision.advance()
    rows = [record.row for record in records]
    earlier = {row.label_set_id for row in rows if row.pk}
    for row, label_set in zip(rows, LabelSet.objects.ids_of([record.labels for record in records]), strict=True):
        row.revision = revision
        row.stored_at = stored_at or row.stored_at
        row.label_set_id = label_set
    upsert(rows, unique=["uid", "cluster_id"])
    for row, body, _ in records:
        body.workflow_id = row.pk
    upsert([record.body for record in records], unique=["workflow_id"])
    LabelSet.objects.drop_unused(earlier - {row.label_set_id for row in rows})


def columns_of(diagnosis: Diagnosis, now: datetime, pods: bytes = NO_PODS) -> dict[str, Any]:
    workflow = diagnosis.case.workflow
    status = workflow.status
    start, end = status.started_at, status.finished_at
    progress = re.fullmatch(r"(\d{1,9})/(\d{1,9})", status.progress)
    return (
        verdict_of(diagnosis, pods)
        | identity_columns(workflow, _pods_in(pods) or diagnosis.case.pods)
        | {
            "namespace": storable(workflow.meta.namespace, 253),
            "name": storable(workflow.meta.name, 253),
            "resource_version": storable(workflow.meta.resource_version, 64),
            "phase": "Unknown" if workflow.problem else storable(status.phase, 32) or "Pending",
            "message": storable(status.message, 2000),
            "steps_done": int(progress[1]) if progress else 0,
            "steps_total": int(progress[2]) if progress else 0,
            "template": storable(workflow.template_name, 253),
            "cron": storable(workflow.cron, 253),
            "series": series_of(workflow),
            "created_at": workflow.meta.creation_timestamp or start or now,
            "started_at": start,
            "finished_at": end,
            "seconds": max(0, int((end - start).total_seconds())) if start and end else UNFINISHED,
            "is_deleting": workflow.is_deleting,
            "problem": storable(workflow.problem, 2000),
        }
    )


def identity_columns(workflow: argo.Workflow, pods: Iterable[Pod]) -> dict[str, str]:
    """Return what lists show and searches find, beyond its name."""
    identity = identity_of(workflow)
    title = "" if masking.is_on() else identity.title or identity.kubeflow_name
    pods = list(pods)
    reason = why_failed(workflow, pods).text if workflow.status.phase in BAD and not workflow.problem else ""
    # A database folds the case of ASCII alone.
    message = "" if workflow.status.message.isascii() else workflow.status.message[:500]
    said = " ".join(filter(None, (reason, message))).lower()
    return {
        "title": storable(title, 200),
        "keywords": storable(f"{said} {keywords_of(workflow, pods, masking.is_on())}".lstrip(), LONGEST_KEYWORDS),
    }


def verdict_of(diagnosis: Diagnosis, pods: bytes = NO_PODS) -> dict[str, Any]:
    """What is wrong with an archived run wakes nobody, so it is stored with the warnings and opens no incident."""
    faults = diagnosis.stuck if diagnosis.case.workflow.is_archived else ()
    noted = [*map(FindingRecord.of, faults), *warnings_of(diagnosis)]
    return {
        "archived_kind": faults[0].kind if faults else "",
        "warnings": list(map(masking.finding, as_json(noted))) if noted else None,
        "why": as_json(why_of(Diagnosis(diagnosis.case) if faults else diagnosis, _evicted(pods))),
    }


def _pods_in(pods: bytes) -> list[Pod]:
    return msgspec.json.decode(pods, type=list[Pod])


def _evicted(pods: bytes) -> list[Pod]:
    return _pods_in(pods) if b'"disruption"' in pods else []


def merged_pods(earlier: bytes, seen: Iterable[Pod]) -> bytes:
    if not (seen := list(seen)):
        return earlier
    pods = {pod.meta.name: pod for pod in msgspec.json.decode(earlier, type=list[Pod])}
    for pod in seen:
        known = pods.get(pod.meta.name)
        # A pod never comes back to life, so that would be a slower reader's view.
        if not (known and known.meta.uid == pod.meta.uid and known.has_ended and not pod.has_ended):
            pods[pod.meta.name] = pod.for_the_record()
    return msgspec.json.encode(list(pods.values()))
