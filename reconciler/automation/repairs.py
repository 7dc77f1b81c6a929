"""Repairs that nobody confirms: only what the policy permits, and only as fast as the brakes allow."""

import logging
from collections import Counter
from collections.abc import Callable, Collection
from concurrent.futures import wait
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

from reconciler import Actor, BusyError, Door, RefloatError
from reconciler.actions import requests, runner
from reconciler.actions.choosing import Request
from reconciler.actions.definition import NotOfferedError
from reconciler.automation import supervision
from reconciler.cluster import GoneError
from reconciler.db.background import in_background
from reconciler.db.transactions import ClaimLostError
from reconciler.models import Action, Breaker, Incident, exclusive
from reconciler.policy.verdicts import decide
from reconciler.targets.target import Target
from reconciler.utils import clock

log = logging.getLogger(__name__)

_SIDE_BY_SIDE = 25


@dataclass
class Repairs:
    actions: list[Action] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    attempted: int = 0


def repair_due(
    target: Target,
    most: int,
    uids: Collection[str] | None = None,
    rest: timedelta = timedelta(),
    is_stale: Callable[[], bool] = lambda: False,
) -> Repairs:
    """Repair up to `most` workflows, the oldest first. One that was refused less than `rest` ago waits."""
    repairs = Repairs()
    tried = set[int | None]()
    while repairs.attempted < most and target.policy.refresh():
        due = [
            (incident, remedy)
            for incident, remedy in supervision.supervise(target, is_stale())
            if incident.workflow_id not in tried
            and (uids is None or incident.subject.uid in uids)
            and not (incident.refused_at and clock.now() - incident.refused_at < rest)
        ]
        if not (wave := _wave(target, due, repairs)[: min(_SIDE_BY_SIDE, most - repairs.attempted)]):
            break
        tried.update(incident.workflow_id for incident, _ in wave)
        repairs.attempted += len(wave)
        wait([in_background(partial(_repair, target, incident, remedy, repairs)) for incident, remedy in wave])
    return repairs


def _wave(target: Target, due: list[tuple[Incident, str]], so_far: Repairs) -> list[tuple[Incident, str]]:
    """Until a repair of a kind has worked, only as many start as it takes to open the breaker."""
    limits = target.policy.current.breaker
    latest = {action.kind: action.outcome for action in so_far.actions if not action.follows_id}
    on_trial = set(Breaker.objects.open().filter(cluster=target.cluster_id).values_list("kind", flat=True))
    wave = []
    taken = Counter[str]()
    for incident, remedy in due:
        taken[incident.kind] += 1
        is_proven = latest.get(incident.kind) == Action.Outcome.VERIFIED
        if not limits.enabled or taken[incident.kind] <= (
            1 if incident.kind in on_trial else _SIDE_BY_SIDE if is_proven else limits.failures
        ):
            wave.append((incident, remedy))
    return wave


def _repair(target: Target, incident: Incident, remedy: str, repairs: Repairs) -> None:
    row = incident.subject
    refusal = ""
    try:
        actor = Actor(target.cluster.user(), Door.UNATTENDED)
        request = Request(actor, (row.namespace, row.name), row.uid, remedy, reason=f"Stuck: {incident.kind}")
        try:
            action = _queue_if_due(target, incident, request)
        except RefloatError as error:
            if not isinstance(error, GoneError | NotOfferedError | requests.ChangedError | BusyError):
                repairs.refusals.append(refusal := str(error))
            Incident.objects.filter(pk=incident.pk).update(refused_at=clock.now(), refusal=refusal)
        else:
            repairs.actions += runner.execute(target, action, actor)
    except ClaimLostError:
        pass  # it is another process's turn
    except Exception as error:  # the other repairs go on, and are reported
        log.exception("Repairing %s failed", row)
        repairs.refusals.append(f"Repairing {row} failed ({error}); see the log.")


def _queue_if_due(target: Target, incident: Incident, request: Request) -> Action:
    """The brakes are checked in the transaction that stores the Action, so no two processes can share one allowance."""
    agreed = requests.check(target, request, fingerprint=None)
    with exclusive():
        now = clock.now()
        current = list(supervision.leading_of(target).filter(pk=incident.pk))
        verdicts = (
            decide(target.policy.current, subject, supervision.conditions_of(target, now), now)
            for subject in supervision.subjects_of(current)
        )
        if not any(verdict.remedy for verdict in verdicts):
            raise NotOfferedError(f"The repair of {incident.workflow} is no longer due.")
        action = requests.queue(target, request, agreed)
        Breaker.objects.open().filter(cluster=target.cluster_id, kind=incident.kind).update(trial=action)
        Incident.objects.filter(pk=incident.pk).update(refused_at=None, refusal="")
        return action
