"""Keeping a workflow's incidents in step with its diagnosis."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from django.db.models import Q

from reconciler.argo import as_json
from reconciler.mirror import masking
from reconciler.models import Incident, Workflow
from reconciler.policy.policy import is_exempt
from reconciler.rules import Diagnosis, Finding, FindingRecord


def open_by_workflow(rows: Iterable[Workflow]) -> defaultdict[int, list[Incident]]:
    found = defaultdict(list)
    for incident in Incident.objects.open().filter(workflow__in=list(rows)):
        found[incident.workflow_id].append(incident)
    return found


def changed_since(rows: Iterable[Workflow], read_at: datetime) -> set[int]:
    """The workflows whose incidents another process has opened or closed from a later reading."""
    later = Q(opened_at__gt=read_at) | Q(closed_at__gt=read_at)
    return set(Incident.objects.filter(later, workflow__in=list(rows)).values_list("workflow", flat=True))


def revise(
    row: Workflow, open_incidents: list[Incident], diagnosis: Diagnosis, is_same_object: bool, now: datetime
) -> tuple[list[Incident], str]:
    """The incidents to save, and the kind that the workflow is now stuck on."""
    case = diagnosis.case
    # Seeing less than before is no sign that anything has changed.
    if open_incidents and (case.workflow.problem or (case.unknown and is_same_object and not diagnosis.matches)):
        return [], row.stuck_kind
    waiting = {incident.kind: incident for incident in open_incidents}
    touched = []
    kinds = []
    for finding in diagnosis.matches:
        incident = waiting.pop(finding.kind, None)
        if incident is None and any(finding is stuck for stuck in diagnosis.stuck):
            incident = Incident(
                cluster_id=row.cluster_id,
                namespace=case.workflow.namespace,
                workflow=row,
                kind=finding.kind,
                opened_at=now,
            )
        if incident:
            kinds.append(finding.kind)
            if _update(incident, finding, is_exempt(Workflow.objects.last_meta(row.cluster_id, case.workflow))):
                touched.append(incident)
    if waiting and (diagnosis.faults or _has_lost_sight_of_nodes(row, diagnosis)):
        return touched, row.stuck_kind or next(iter(waiting))
    for incident in waiting.values():
        incident.closed_at = now
    return [*touched, *waiting.values()], kinds[0] if kinds else ""


def _has_lost_sight_of_nodes(row: Workflow, diagnosis: Diagnosis) -> bool:
    """Argo's database is set but did not give them, and the run has not just ended, which would speak for itself."""
    workflow = diagnosis.case.workflow
    settings = diagnosis.case.fleet.settings
    has_just_ended = workflow.is_completed and not row.finished_at
    return bool(settings.argo_database_url) and not workflow.nodes_known and not has_just_ended


def _update(incident: Incident, finding: Finding, exempt: bool) -> bool:
    record = masking.finding(as_json(FindingRecord.of(finding)))
    if incident.pk and (incident.finding, incident.is_exempt) == (record, exempt):
        return False
    incident.finding = record
    incident.since = finding.since
    incident.is_exempt = exempt
    return True
