"""Queues that cannot move, since every run that holds a place is stuck, or waits for a child in that same queue."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from reconciler.argo.fleet.fleet import Fleet, Name
from reconciler.argo.fleet.locks import locks_of
from reconciler.argo.fleet.runs import Run
from reconciler.argo.objects import latest


def stalled_since(fleet: Fleet, holders: Sequence[Run]) -> datetime | None:
    """When the last of these runs came to a halt, if all have."""
    stalled = fleet.index(_stalled)
    if not holders or not stalled or any(run.key not in stalled for run in holders):
        return None
    return latest(*(stalled[run.key] for run in holders))


def queued_children(fleet: Fleet, holders: Sequence[Run], queued: Sequence[Run]) -> list[Run]:
    """The children in the queue, if every holder only waits for children that are queued or hold a place too."""
    if not holders or not all(run.children for run in holders):
        return []
    waiting = {run.key for run in queued}
    blocked = waiting | {run.key for run in holders}
    found: dict[Name, Run] = {}
    for parent in holders:
        children = [run for run in fleet.index(_unfinished) if parent.is_parent_of(run)]
        if not children or any(child.key not in blocked for child in children):
            return []
        found |= {child.key: child for child in children if child.key in waiting}
    return list(found.values())


def _unfinished(fleet: Fleet) -> list[Run]:
    return [run for run in fleet.runs.values() if not run.has_ended]


def _stalled(fleet: Fleet) -> Mapping[Name, datetime]:
    """The stuck runs, and those that do nothing but wait for locks that such runs hold."""
    stalled = {name: run.stalled_since for name, run in fleet.runs.items() if run.stalled_since}
    locks = locks_of(fleet) if stalled else {}
    jammed: dict[str, datetime] = {}
    to_check = list(locks.values())
    while to_check:
        lock = to_check.pop()
        is_full = lock.holders and not lock.has_room and not lock.unseen_holders
        if lock.name in jammed or not is_full or any(run.key not in stalled for run in lock.holders):
            continue
        jammed[lock.name] = max(stalled[run.key] for run in lock.holders)
        for run in lock.waiters:
            if run.idle_since and run.key not in stalled and all(wait.lock in jammed for wait in run.waits):
                stalled[run.key] = max(run.idle_since, *(jammed[wait.lock] for wait in run.waits))
                to_check += [locks[hold.lock] for hold in run.holds]
    return stalled
