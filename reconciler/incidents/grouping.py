"""Putting incidents that wait behind a run under that run's cause, and telling newcomers what people have said."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy

from django.db.models import Q

from reconciler.incidents.remarks import changes_by
from reconciler.models import Incident, Remark, Revision, exclusive
from reconciler.rules import Category


def regroup(incidents: Sequence[Incident], cluster_key: str) -> None:
    """Take all the leading incidents of a cluster. It changes them in place, and stores that."""
    by_run = defaultdict(list)
    for incident in sorted(incidents, key=lambda incident: incident.category != Category.STUCK):
        if incident.workflow and incident.category != Category.FAILING:
            by_run[incident.workflow.uid].append(incident)
    moved = []
    # Those from before incidents had causes keep what was said of each alone.
    newcomers = {incident.pk: incident for incident in incidents if not incident.standing and incident.cause_key}
    for incident in incidents:
        holder = _holder_of(incident, by_run)
        place = (holder.own_cause_key(cluster_key), holder is not incident)
        if place != (incident.cause_key, incident.is_behind):
            newcomers |= {incident.pk: incident} if incident.cause_key not in ("", place[0]) else {}
            incident.cause_key, incident.is_behind = place
            moved.append(incident)
    if moved or newcomers:
        with exclusive():
            Incident.objects.bulk_update(moved, ["cause_key", "is_behind"], batch_size=100)
            if _inherit(list(newcomers.values())) or moved:
                Revision.advance()


def _holder_of(incident: Incident, by_run: Mapping[str, list[Incident]]) -> Incident:
    """Follow the queue to its head. In a ring, each stands for itself."""
    passed = [incident]
    while True:
        others = (other for other in by_run.get(passed[-1].finding.get("behind", ""), ()) if other is not passed[-1])
        if (ahead := next(others, None)) is None:
            return passed[-1]
        if ahead in passed:
            return incident
        passed.append(ahead)


def _inherit(newcomers: list[Incident]) -> bool:
    """Return whether any had something to take over."""
    if not newcomers:
        return False
    # One that closed as another opened, as when a slow step turns out to hang, hands on what was said too.
    lately = Q(incident__closed_at=None) | Q(incident__closed_at__gte=min(new.opened_at for new in newcomers))
    said = defaultdict(list)
    for remark in Remark.objects.filter(lately).select_related("incident").defer("incident__finding"):
        said[remark.incident.cause_key].append(remark)
    copies = [remark for incident in newcomers for remark in _take_over(incident, said[incident.cause_key])]
    Remark.objects.bulk_create(copies)
    return bool(copies)


def _take_over(incident: Incident, said: list[Remark]) -> list[Remark]:
    """A remark reaches another namespace only from someone who could have made it there."""
    own = {(remark.created_at, remark.actor) for remark in said if remark.incident_id == incident.pk}
    fitting = {
        (remark.created_at, remark.actor): remark
        for remark in said
        if (remark.covers_cluster or remark.incident.namespace == incident.namespace)
        and (remark.incident.closed_at or incident.opened_at) >= incident.opened_at
    }
    copies = [copy(remark) for key, remark in fitting.items() if key not in own]
    changes = {column: value for remark in fitting.values() for column, value in changes_by(remark).items()}
    for remark in copies:
        remark.pk = None
        remark.incident = incident
    if copies and changes:
        Incident.objects.filter(pk=incident.pk).update(**changes)
        vars(incident).update(changes)
    return copies
