"""What people do about incidents and brakes, short of touching the cluster. Pages, the API and commands share it."""

from datetime import timedelta
from typing import Any, TypeAlias

from django.utils import timezone

from reconciler.actors import EVERY_NAMESPACE, Actor, Role
from reconciler.durations import format_duration
from reconciler.engine import auditing
from reconciler.engine.requests import BusyError, clean_reason
from reconciler.errors import RefloatError
from reconciler.models import Breaker, Incident, Pause, Remark, Workflow, exclusive
from reconciler.policy.authority import READ_ONLY, NotAllowedError, require, require_overall_admin, why_not_allowed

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
    text, name, now = clean_reason(text), actor.name[:253], timezone.now()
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


def pause(actor: Actor, reason: str, length: timedelta | None = None) -> Pause:
    _require_the_switch(actor, "pause")
    if not (reason := clean_reason(reason)):
        raise RefloatError("Say why you pause it, so that the next person knows whether to go on.")
    if length == timedelta():
        raise RefloatError("A pause of no length would hold nothing; give a length such as 2h, or none.")
    with exclusive():
        if current := Pause.objects.current():
            raise BusyError(f"{current.actor} has already paused it: {current.reason}")
        auditing.done(actor, "pause", reason=reason)
        now = timezone.now()
        return Pause.objects.create(
            actor=actor.name[:253], reason=reason, began_at=now, ended_at=now + length if length else None
        )


def unpause(actor: Actor) -> bool:
    """Whether it was paused."""
    _require_the_switch(actor, "unpause")
    with exclusive():
        if current := Pause.objects.current():
            Pause.objects.filter(pk=current.pk).update(ended_at=timezone.now(), ended_by=actor.name[:253])
            auditing.done(actor, "unpause")
    return current is not None


def close_breaker(breaker: Breaker, actor: Actor) -> None:
    place = auditing.Place(breaker.cluster_id)
    with auditing.attempt(actor, "close-breaker", place):
        if not may_close(actor, breaker.cluster_id):
            require(actor.at(breaker.cluster_id), Role.ADMIN, EVERY_NAMESPACE)
    with exclusive():
        if Breaker.objects.open().filter(pk=breaker.pk).update(closed_at=timezone.now(), closed_by=actor.name[:253]):
            auditing.done(actor, "close-breaker", breaker.kind, place)
    breaker.refresh_from_db()


def may_close(actor: Actor, cluster_id: int) -> bool:
    return may_pause(actor) or not why_not_allowed(actor.at(cluster_id), Role.ADMIN, EVERY_NAMESPACE)


def may_pause(actor: Actor) -> bool:
    return actor.is_overall_admin and not actor.is_read_only


def _require_the_switch(actor: Actor, name: str) -> None:
    with auditing.attempt(actor, name):
        require_overall_admin(actor)
        if actor.is_read_only:
            raise NotAllowedError(READ_ONLY)
