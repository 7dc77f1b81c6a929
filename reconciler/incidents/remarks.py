"""What people do about incidents and brakes, short of touching the cluster. Pages, the API and commands share it."""

from datetime import timedelta
from typing import Any, TypeAlias

from reconciler import Actor, BusyError, RefloatError, Role
from reconciler.audit import auditing, reasons
from reconciler.models import Incident, Remark, Workflow, exclusive
from reconciler.policy.authority import require
from reconciler.utils import clock, format_duration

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
    place = auditing.Place.of(incident.workflow)
    with auditing.attempt(actor, what, place):
        require(actor.at(incident.cluster_id), Role.OPERATOR, incident.namespace)
    text = reasons.clean_reason(text)
    name = actor.name[:253]
    now = clock.now()
    if what is What.NOTE and not text:
        raise RefloatError("The note is empty; write something in it.")
    if what is What.MUTE and not (length and length <= LONGEST_MUTE):
        raise RefloatError(f"Say for how long to mute it, such as 2h; the most is {format_duration(LONGEST_MUTE)}.")
    changes: dict[What, dict[str, Any]] = {
        What.ACKNOWLEDGE: {"acknowledged_by": name},
        What.RELEASE: {"acknowledged_by": ""},
        What.MUTE: {"muted_until": now + (length or timedelta())},
        What.UNMUTE: {"muted_until": None},
    }
    with exclusive():
        incident.refresh_from_db()
        if incident.closed_at and what is not What.NOTE:
            raise RefloatError("This incident has ended, so it can only be given a note.")
        if what is What.ACKNOWLEDGE and incident.acknowledged_by not in ("", name) and not take_over:
            raise BusyError(f"{incident.acknowledged_by} is already on it; talk to them, or take it over.")
        if what in changes:
            Incident.objects.filter(pk=incident.pk).update(**changes[what])
        until = changes[what]["muted_until"] if what is What.MUTE else None
        made = Remark.objects.create(incident=incident, actor=name, what=what, text=text, until=until, created_at=now)
        auditing.done(actor, what, place=place)
        Workflow.objects.filter(pk=incident.workflow_id).touch()
    incident.refresh_from_db()
    return made
