"""Queues for a lock or for a slot of the controller. Such a wait is plausible while whoever holds the place is."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from reconciler.argo import (
    ALL_NAMESPACES,
    SLOT,
    Case,
    Fleet,
    Kind,
    Lock,
    LockWait,
    Run,
    Slots,
    is_postponed,
    latest,
    locks_of,
    namespace_limit,
    queued_children,
    slots_of,
    stalled_since,
)
from reconciler.rules import facts
from reconciler.rules.queues import awaited_locks, unseen_holders, unseen_runs
from reconciler.rules.waits.wait import RESYNC, On, Wait
from reconciler.rules.why.sentences import Why

_SETTLING = timedelta(minutes=1)  # two runs are read at different moments, so a jam can seem to exist
AFTER_RESYNC = RESYNC + timedelta(minutes=5)


class Place(NamedTuple):
    """A lock, or the slots of a controller."""

    label: str
    title: str  # the same for every run in its queue
    holders: Sequence[Run]
    queued: Sequence[Run]
    raising: str  # how to raise its limit, if it has one


def of_locks(case: Case) -> Iterator[Wait]:
    for lock, lock_wait in awaited_locks(case):
        node = next((node for node in case.workflow.live_nodes if node.awaited_lock == lock.name), None)
        since = facts.since(case, lock_wait.since)
        wait = Wait(On.QUEUE, _sentence(case, lock, lock_wait), since, reason=lock.name, node=node)
        yield _behind_holders(case, lock, wait) if lock.holders else _behind_nobody(case, lock, wait)


def of_slot(case: Case) -> Wait:
    created = facts.since(case, case.workflow.meta.creation_timestamp)
    wait = Wait(On.QUEUE, Why("Queued behind the controller's parallelism limit", since=created), created, reason=SLOT)
    slots, doubt = _slots_ahead(case)
    if slots.active:
        return wait if doubt else _unless_jammed(case, slots.active, slots.postponed, wait)
    if doubt:
        return replace(wait, on=On.UNSEEN, doubt=doubt)
    released_at = case.fleet.released_at.get(SLOT)
    since = facts.since(case, created, slots.changed_at, released_at)
    seen = "No unfinished run takes up a slot, and Argo still postpones this one."
    return replace(wait, on=On.FREE_SLOT, since=since, bound=AFTER_RESYNC, seen=seen, is_undated=not released_at)


def place_of(case: Case, wait: Wait) -> Place:
    if wait.reason != SLOT:
        lock = locks_of(case.fleet)[wait.reason]
        where = f"ConfigMap {lock.namespace}/{lock.config_map.meta.name}" if lock.config_map else "its ConfigMap"
        raising = "" if "/Mutex/" in lock.name else f"Raise the limit of {lock.label} in {where}."
        return Place(lock.label, f"{lock.label} in {lock.namespace}", lock.holders, lock.waiters, raising)
    slots = _slots_ahead(case)[0]
    raising = "Raise `parallelism` or `namespaceParallelism` in the controller's ConfigMap, and restart the controller."
    return Place("a slot of the controller", "the controller's slots", slots.active, slots.postponed, raising)


def runs_ahead_of(case: Case) -> Iterator[Run]:
    """Those that hold what it queues for. In place of one that only waits for locks come the holders of those."""
    locks = locks_of(case.fleet)
    seen = {case.workflow.key}
    ahead = [run for lock, _ in awaited_locks(case) for run in lock.holders]
    ahead += _slots_ahead(case)[0].active if is_postponed(case.workflow) else ()
    for run in ahead:
        if run.key not in seen and run.idle_since:
            ahead += [holder for wait in run.waits for holder in locks[wait.lock].holders]
        elif run.key not in seen:
            yield run
        seen.add(run.key)


def _slots_ahead(case: Case) -> tuple[Slots, str]:
    """Those of the limit that holds the run back, and what was not seen of them."""
    workflow = case.workflow
    fleet = case.fleet
    config = fleet.controller_of(workflow)
    here = slots_of(fleet, workflow.instance, workflow.namespace)
    if config and fleet.knows(Kind.WORKFLOW, workflow.namespace):
        is_full_here = 0 < namespace_limit(fleet, config, workflow.namespace) <= len(here.active)
        is_full_anyway = 0 < config.parallelism <= len(here.active)
        if is_full_here or not config.parallelism or (is_full_anyway and config.namespace == workflow.namespace):
            return here, ""
    return slots_of(fleet, workflow.instance, ALL_NAMESPACES), next(unseen_runs(case), "")


def children_in(fleet: Fleet, holders: Sequence[Run], queued: Sequence[Run]) -> list[Run]:
    """Worked out once for a queue, however many runs ask."""
    known = fleet.index(_children_by_queue)
    if id(queued) not in known:
        known[id(queued)] = queued_children(fleet, holders, queued)
    return known[id(queued)]


def _children_by_queue(_: Fleet) -> dict[int, list[Run]]:
    """By the identity of a queue, which the fleet keeps alive."""
    return {}


def _behind_holders(case: Case, lock: Lock, wait: Wait) -> Wait:
    if lock.has_room or lock.unseen_holders or all(run.key == case.workflow.key for run in lock.holders):
        is_alone = not lock.has_room and not lock.unseen_holders and lock.idle_since
        seen = f"It waits for {lock.label}, which only it holds, and none of its steps runs."
        return replace(wait, since=facts.since(case), bound=RESYNC, seen=seen) if is_alone else wait
    return _unless_jammed(case, lock.holders, lock.waiters, wait)


def _unless_jammed(case: Case, holders: Sequence[Run], queued: Sequence[Run], wait: Wait) -> Wait:
    if children := children_in(case.fleet, holders, queued):
        since = facts.since(case, wait.since, *(run.created_at for run in children))
        return replace(wait, on=On.PARENT, since=since, bound=_SETTLING)
    if stalled_at := stalled_since(case.fleet, holders):
        return replace(wait, on=On.STUCK_RUN, since=max(wait.since, stalled_at), bound=_SETTLING)
    return wait


def _behind_nobody(case: Case, lock: Lock, wait: Wait) -> Wait:
    if lock.unseen_holders or not case.fleet.knows(Kind.WORKFLOW, case.workflow.namespace):
        return replace(
            wait,
            on=On.UNSEEN,
            doubt=f"The holder of {lock.label} was not seen. " + " ".join(unseen_holders(case, lock)),
        )
    front = lock.waiters[0]
    # A head of the queue that has other work, or needs other locks too, may not be asking for this one yet.
    if not lock.paused_front and (not front.idle_since or len(front.waits) > 1):
        return wait
    released_at = case.fleet.released_at.get(lock.name)
    since = facts.since(case, wait.since, front.idle_since, released_at, case.fleet.index(last_releases).get(lock.name))
    seen = f"No unfinished run holds {lock.label}."
    return replace(wait, on=On.FREE_LOCK, since=since, bound=AFTER_RESYNC, seen=seen, is_undated=not released_at)


def last_releases(fleet: Fleet) -> Mapping[str, datetime | None]:
    """By lock, when the last of its former holders finished."""
    return {
        name: latest(*(fleet.runs[holder].finished_at for holder in lock.former_holders if holder in fleet.runs))
        for name, lock in locks_of(fleet).items()
    }


def _sentence(case: Case, lock: Lock, wait: LockWait) -> Why:
    opening = f"Waiting for {lock.label}"
    if not lock.holders:
        if lock.paused_front:
            return Why(f"{opening}, behind a suspended run", since=wait.since)
        if lock.is_leaked:
            return Why(f"{opening}, whose last holder has finished or is gone")
        return Why(opening, since=wait.since)
    holder = lock.holders[0]
    others = len(lock.holders) - 1
    rest = f" and {others:,} more" if others else ""
    if holder.key == case.workflow.key:
        return Why(f"{opening}, held by another of its own steps{rest}", since=wait.since)
    text = f"{opening}, held by {holder.full_name}{rest}"
    # A holder that came later than this run cannot have held the lock for all of the wait.
    since = latest(wait.since, holder.started_at)
    if holder.namespace == case.workflow.namespace:
        return Why(text, since=since)
    discreet = f"{opening}, held by a run in another namespace{rest}"
    return Why(text, since=since, namespace=holder.namespace, discreet=discreet)
