"""What people do about incidents and brakes, short of touching the cluster. Pages, the API and commands share it."""

from datetime import timedelta
from functools import partial
from typing import Any, TypeAlias

from reconciler import EVERY_NAMESPACE, Actor, BusyError, RefloatError, Role
from reconciler.audit import auditing, reasons
from reconciler.models import Incident, IncidentQuerySet, Remark, Workflow, exclusive
from reconciler.policy.authority import require
from reconciler.utils import clock, count, format_duration

LONGEST_MUTE = timedelta(days=90)
What: TypeAlias = Remark.What


def remark(
    incident: Incident,
    actor: Actor,
    what: Remark.What,
    text: str = "",
    length: timedelta | None = None,
    take_over: bool = False,
) -> Remark:
    """Make it on the incident's whole cause, as far as the actor is an operator."""
    place = auditing.Place.of(incident.subject)
    with auditing.attempt(actor, what, place):
        require(actor.at(incident.cluster_id), Role.OPERATOR, incident.namespace)
    text = reasons.clean_reason(text)
    name = actor.name[:253]
    now = clock.now()
    if what is What.NOTE and not text:
        raise RefloatError("The note is empty; write something in it.")
    if what is What.MUTE and not (length and length <= LONGEST_MUTE):
        raise RefloatError(f"Say for how long to mute it, such as 2h; the most is {format_duration(LONGEST_MUTE)}.")
    local = actor.at(incident.cluster_id)
    until = now + length if what is What.MUTE and length else None
    covers_cluster = local.role_in(EVERY_NAMESPACE) >= Role.OPERATOR
    said = partial(Remark, actor=name, what=what, text=text, until=until, covers_cluster=covers_cluster, created_at=now)
    with exclusive():
        incident.refresh_from_db()
        if incident.closed_at and what is not What.NOTE:
            raise RefloatError("This incident has ended, so it can only be given a note.")
        members = _with_its_cause(incident, local)
        holder = members.exclude(acknowledged_by__in=("", name)).values_list("acknowledged_by", flat=True).first()
        if what is What.ACKNOWLEDGE and holder and not take_over:
            raise BusyError(f"{holder} is already on it; talk to them, or take it over.")
        ids = list(members.values_list("pk", flat=True))
        made = Remark.objects.bulk_create([said(incident_id=pk) for pk in ids], batch_size=500)[0]
        if changes := changes_by(made):
            members.update(**changes)
        details = [f"For {format_duration(until - now)}."] if until else []
        details += [f"On {count(len(ids), 'incident')} of one cause."] if ids[1:] else []
        auditing.done(actor, what, " ".join(details), place, text)
        Workflow.objects.filter(pk__in=members.values("workflow")).touch()
    incident.refresh_from_db()
    return made


def changes_by(remark: Remark) -> dict[str, Any]:
    """Return what it sets on an incident."""
    changes: dict[str, dict[str, Any]] = {
        What.ACKNOWLEDGE: {"acknowledged_by": remark.actor},
        What.RELEASE: {"acknowledged_by": ""},
        What.MUTE: {"muted_until": remark.until},
        What.UNMUTE: {"muted_until": None},
    }
    return changes.get(remark.what, {})


def _with_its_cause(incident: Incident, actor: Actor) -> IncidentQuerySet:
    if incident.closed_at or not incident.cause_key:
        return Incident.objects.filter(pk=incident.pk)
    alike = Incident.objects.open().filter(cause_key=incident.cause_key)
    namespaces = set(alike.values_list("namespace", flat=True))
    return alike.filter(namespace__in=[name for name in namespaces if actor.role_in(name) >= Role.OPERATOR])
