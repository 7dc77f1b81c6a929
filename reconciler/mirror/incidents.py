"""Keeping a workflow's incidents in step with its diagnosis."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from django.db.models import Q

from reconciler.argo import as_json
from reconciler.mirror import masking
from reconciler.models import Incident, Workflow
from reconciler.policy.policy import is_exempt
from reconciler.rules import Category, Diagnosis, Finding, FindingRecord, catalogue


def open_by_workflow(rows: Iterable[Workflow]) -> defaultdict[int | None, list[Incident]]:
    found = defaultdict(list)
    for incident in Incident.objects.open().of_diagnoses().filter(workflow__in=list(rows)):
        found[incident.workflow_id].append(incident)
    return found


def changed_since(rows: Iterable[Workflow], read_at: datetime) -> set[int]:
    """The workflows whose incidents another process has opened or closed from a later reading."""
    later = Q(opened_at__gt=read_at) | Q(closed_at__gt=read_at)
    return set(
        Incident.objects.of_diagnoses().filter(later, workflow__in=list(rows)).values_list("workflow", flat=True)
    )


def revise(
    row: Workflow, open_incidents: list[Incident], diagnosis: Diagnosis, is_same_object: bool, now: datetime
) -> tuple[list[Incident], str]:
    """The incidents to save, and the kind that the workflow is now stuck on."""
    case = diagnosis.case
    # Seeing less than before is no sign that anything has changed.
    if open_incidents and (case.workflow.problem or (case.unknown and is_same_object and not diagnosis.matches)):
        return [], row.stuck_kind
    waiting = {incident.kind: incident for incident in open_incidents}
    # A reader without the history or the policy can neither start nor end what is judged by them.
    is_untimed = not case.timing.is_complete and not case.workflow.is_terminal and not case.workflow.is_gone
    late = [finding for finding in diagnosis.needing_attention if not (is_untimed and _is_timed(finding.kind))]
    touched = []
    kinds = []
    for finding in (*diagnosis.matches, *late):
        incident = waiting.pop(finding.kind, None)
        if incident is None and any(finding is due for due in (*diagnosis.stuck, *late)):
            incident = Incident(
                cluster_id=row.cluster_id,
                namespace=case.workflow.namespace,
                workflow=row,
                kind=finding.kind,
                category=catalogue()[finding.kind].category,
                opened_at=now,
            )
        if incident:
            kinds += [] if finding.is_warning else [finding.kind]
            if update(incident, finding, is_exempt(Workflow.objects.last_meta(row.cluster_id, case.workflow))):
                touched.append(incident)
    unjudged = [waiting.pop(kind) for kind in list(waiting) if is_untimed and _is_timed(kind)]
    kinds += [incident.kind for incident in unjudged if incident.category == Category.STUCK]
    if waiting and (diagnosis.faults or _has_lost_sight_of_nodes(row, diagnosis)):
        kinds += [incident.kind for incident in waiting.values() if incident.category == Category.STUCK]
        return touched, row.stuck_kind or next(iter(kinds), "")
    for incident in waiting.values():
        incident.closed_at = now
    return [*touched, *waiting.values()], next(iter(kinds), "")


def _is_timed(kind: str) -> bool:
    return kind in catalogue() and catalogue()[kind].is_timed


def _has_lost_sight_of_nodes(row: Workflow, diagnosis: Diagnosis) -> bool:
    """Argo's database is set but did not give them, and the run has not just ended, which would speak for itself."""
    workflow = diagnosis.case.workflow
    settings = diagnosis.case.fleet.settings
    has_just_ended = workflow.is_completed and not row.finished_at
    return bool(settings.argo_database_url) and not workflow.nodes_known and not has_just_ended


def update(incident: Incident, finding: Finding, exempt: bool = False) -> bool:
    """Give it this finding, and return whether it has to be saved."""
    record = masking.finding(as_json(FindingRecord.of(finding)))
    if incident.pk and (incident.finding, incident.is_exempt) == (record, exempt):
        return False
    incident.finding = record
    incident.since = finding.since
    incident.is_exempt = exempt
    incident.cause_key = incident.cause_key or incident.own_cause_key(incident.cluster.key)
    return True
