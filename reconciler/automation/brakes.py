"""The state of the brakes, for the page, the API and the command line. These fields are the keys of its JSON."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count

from reconciler import EVERY_NAMESPACE, Actor, BusyError, RefloatError, Role
from reconciler.audit import auditing, reasons
from reconciler.models import Action, Breaker, Coverage, Pause, exclusive
from reconciler.policy.authority import READ_ONLY, NotAllowedError, require, require_overall_admin, why_not_allowed
from reconciler.policy.policy import Policy
from reconciler.policy.verdicts import HOUR
from reconciler.utils import clock, format_duration


@dataclass(frozen=True)
class PauseState:
    by: str
    reason: str
    since: datetime
    until: datetime | None


@dataclass(frozen=True)
class BreakerState:
    id: int
    cluster: str
    kind: str
    reason: str
    since: datetime
    trial_from: datetime | None  # null while its trial is under way


@dataclass(frozen=True)
class Brakes:
    is_applying: bool  # something runs with --apply
    pause: PauseState | None
    breakers: list[BreakerState]
    per_hour: int
    used_this_hour: dict[str, int]  # by cluster


def brakes_of(policy: Policy, actor: Actor) -> Brakes:
    now = clock.now()
    pause = Pause.objects.current()
    started = Action.objects.visible_to(actor).attempts().filter(created_at__gt=now - HOUR)
    opened = Breaker.objects.visible_to(actor).open().select_related("cluster").order_by("pk")
    return Brakes(
        is_applying=Coverage.objects.filter(repairs_until__gt=now).exists(),
        pause=PauseState(pause.actor, pause.reason, pause.began_at, pause.ended_at) if pause else None,
        breakers=[_state(breaker, policy, actor) for breaker in opened],
        per_hour=policy.brakes.per_hour,
        used_this_hour=dict(started.values_list("cluster__name").annotate(Count("pk"))),
    )


def _state(breaker: Breaker, policy: Policy, actor: Actor) -> BreakerState:
    trial_from = None if breaker.trial_id else breaker.cooling_since + policy.breaker.cool_down
    return BreakerState(
        breaker.pk, breaker.cluster.name, breaker.kind, breaker.reason_for(actor), breaker.opened_at, trial_from
    )


def pause(actor: Actor, reason: str, length: timedelta | None = None) -> Pause:
    require_the_switch(actor, "pause")
    if not (reason := reasons.clean_reason(reason)):
        raise RefloatError("Say why you pause it, so that the next person knows whether to go on.")
    if length == timedelta():
        raise RefloatError("A pause of no length would hold nothing; give a length such as 2h, or none.")
    with exclusive():
        if current := Pause.objects.current():
            raise BusyError(f"{current.actor} has already paused it: {current.reason}")
        auditing.done(actor, "pause", f"For {format_duration(length)}." if length else "", reason=reason)
        now = clock.now()
        return Pause.objects.create(
            actor=actor.name[:253], reason=reason, began_at=now, ended_at=now + length if length else None
        )


def unpause(actor: Actor) -> bool:
    """Whether it was paused."""
    require_the_switch(actor, "unpause")
    with exclusive():
        if current := Pause.objects.current():
            Pause.objects.filter(pk=current.pk).update(ended_at=clock.now(), ended_by=actor.name[:253])
            auditing.done(actor, "unpause")
    return current is not None


def close_breaker(breaker: Breaker, actor: Actor) -> None:
    place = auditing.Place(breaker.cluster_id)
    with auditing.attempt(actor, "close-breaker", place):
        if not may_close(actor, breaker.cluster_id):
            require(actor.at(breaker.cluster_id), Role.ADMIN, EVERY_NAMESPACE)
    with exclusive():
        if Breaker.objects.open().filter(pk=breaker.pk).update(closed_at=clock.now(), closed_by=actor.name[:253]):
            auditing.done(actor, "close-breaker", breaker.kind, place)
    breaker.refresh_from_db()


def may_close(actor: Actor, cluster_id: int) -> bool:
    return may_pause(actor) or not why_not_allowed(actor.at(cluster_id), Role.ADMIN, EVERY_NAMESPACE)


def may_pause(actor: Actor) -> bool:
    return actor.is_overall_admin and not actor.is_read_only


def require_the_switch(actor: Actor, name: str) -> None:
    with auditing.attempt(actor, name):
        require_overall_admin(actor)
        if actor.is_read_only:
            raise NotAllowedError(READ_ONLY)
