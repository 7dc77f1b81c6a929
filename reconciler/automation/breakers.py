"""Opening and closing circuit breakers. The write lock is taken only when there is something to write."""

import logging
from datetime import UTC, datetime, timedelta

from reconciler.argo import TERMINAL
from reconciler.models import Action, Breaker, Incident, Label, Revision, Workflow, exclusive
from reconciler.policy.policy import Stance
from reconciler.policy.verdicts import storm_among
from reconciler.targets.target import Target
from reconciler.utils import clock, format_duration

log = logging.getLogger(__name__)

LONGEST_LOOK_BACK = timedelta(hours=3)
_FAILURES = (Action.Outcome.UNVERIFIED, Action.Outcome.FAILED)


def settle_trials(cluster_id: int) -> None:
    tried = Breaker.objects.open().filter(cluster=cluster_id, trial__ended_at__isnull=False)
    if tried.exists():
        with exclusive():
            for breaker in tried:
                _settle_trial(breaker)


def _settle_trial(breaker: Breaker) -> None:
    trial = Action.objects.only("outcome", "ended_at").get(pk=breaker.trial_id or 0)
    if trial.outcome == Action.Outcome.VERIFIED:
        breaker.closed_at = trial.ended_at
        log.info("A trial repair worked, so the circuit breaker for %s has closed", breaker.kind)
    else:
        breaker.trial = None
        if trial.outcome in _FAILURES and trial.ended_at:
            breaker.cooling_since = trial.ended_at
    breaker.save()
    Revision.advance()


def trip_on_failures(target: Target, kind: str, now: datetime) -> None:
    limits = target.policy.current.breaker
    if not limits.enabled or (closed_at := _closed_at(target, kind)) is None:
        return
    ended = Action.objects.attempts().filter(cluster=target.cluster_id, kind=kind, ended_at__gt=closed_at)
    last = list(ended.order_by("-ended_at").values_list("outcome", flat=True)[: limits.failures])
    if len(last) == limits.failures and all(outcome in _FAILURES for outcome in last):
        _open(target, kind, f"{len(last)} unattended repairs in a row were not seen to work.", closed_at, now)


def trip_on_storm(target: Target, kind: str, grace: timedelta, last_look: datetime | None, now: datetime) -> None:
    """A backlog is old if it was past its grace period a window ago, or at the last look if that was earlier."""
    policy = target.policy.current
    if not policy.breaker.enabled or (closed_at := _closed_at(target, kind)) is None:
        return
    since_last_look = min(now - (last_look or now), LONGEST_LOOK_BACK)
    horizon = max(closed_at, now - max(policy.breaker.window, since_last_look) - grace)
    horizon += target.cluster.now() - clock.now()  # an incident's `since` is by the cluster's clock
    recent = Incident.objects.filter(cluster=target.cluster_id, kind=kind, since__gt=horizon)
    times = dict(recent.values_list("workflow", "since"))
    live = Workflow.objects.filter(cluster=target.cluster_id).live()
    # Those still within their grace period count too, or the front of a storm would be repaired before it is seen.
    times |= {
        pk: datetime.fromisoformat(warning["since"])
        for pk, warnings in live.filter(warnings__isnull=False).values_list("pk", "warnings")
        for warning in warnings or ()
        if warning.get("is_pending") and warning["kind"] == kind and datetime.fromisoformat(warning["since"]) > horizon
    }
    if len(times) > policy.breaker.stuck:
        rows = list(Workflow.objects.filter(pk__in=times).values_list("pk", "namespace", "label_set"))
        labels = Label.objects.by_set({label_set for *_, label_set in rows})
        for pk, namespace, label_set in rows:
            if policy.ruling(kind, namespace, labels[label_set]).stance is Stance.IGNORE:
                del times[pk]
        running = len(times.keys() | set(live.exclude(phase__in=TERMINAL).values_list("pk", flat=True)))
        if size := storm_among(policy, list(times.values()), running):
            window = format_duration(policy.breaker.window)
            reason = f"{size:,} of {running:,} running workflows became stuck this way within {window}."
            _open(target, kind, reason, closed_at, now)


def _closed_at(target: Target, kind: str) -> datetime | None:
    """Only what happened after this counts against it. None while it is open."""
    last = Breaker.objects.filter(cluster=target.cluster_id, kind=kind).order_by("-opened_at").first()
    return last.closed_at if last else datetime.fromtimestamp(0, UTC)


def _open(target: Target, kind: str, reason: str, closed_at: datetime, now: datetime) -> None:
    with exclusive():
        if _closed_at(target, kind) != closed_at:  # another process was first
            return
        Breaker.objects.create(cluster_id=target.cluster_id, kind=kind, reason=reason, opened_at=now, cooling_since=now)
        Revision.advance()
    log.warning("The circuit breaker for %s has opened. %s", kind, reason)
