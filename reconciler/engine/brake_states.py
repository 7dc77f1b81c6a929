"""The state of the brakes, for the page, the API and the command line. These fields are the keys of its JSON."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count
from django.utils import timezone

from reconciler.actors import Actor
from reconciler.models import Action, Breaker, Coverage, Pause
from reconciler.policy.policy import Policy
from reconciler.policy.verdicts import HOUR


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
    now, pause = timezone.now(), Pause.objects.current()
    started = Action.objects.visible_to(actor).attempts().filter(created_at__gt=now - HOUR)
    opened = Breaker.objects.visible_to(actor).open().select_related("cluster").order_by("pk")
    return Brakes(
        is_applying=Coverage.objects.filter(repairs_until__gt=now).exists(),
        pause=PauseState(pause.actor, pause.reason, pause.began_at, pause.ended_at) if pause else None,
        breakers=[_state(each, policy, actor) for each in opened],
        per_hour=policy.brakes.per_hour,
        used_this_hour=dict(started.values_list("cluster__name").annotate(Count("pk"))),
    )


def _state(breaker: Breaker, policy: Policy, actor: Actor) -> BreakerState:
    trial_from = None if breaker.trial_id else breaker.cooling_since + policy.breaker.cool_down
    return BreakerState(
        breaker.pk, breaker.cluster.name, breaker.kind, breaker.reason_for(actor), breaker.opened_at, trial_from
    )
