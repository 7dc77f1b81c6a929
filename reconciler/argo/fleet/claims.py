"""The locks that one workflow holds and waits for, by its own status."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from reconciler.argo.objects import Time, Workflow, mapping, mappings, text

_WAITING = re.compile(r"Waiting for (\S+) lock")
_SLOTS = re.compile(r"Lock status: (-?\d{1,9})/(\d{1,9})")


@dataclass(frozen=True, slots=True)
class Hold:
    lock: str
    slots: int = 1


@dataclass(frozen=True, slots=True)
class LockWait:
    """All but `lock` and `since` is what the controller saw when it last looked at this run, so it can be stale."""

    lock: str
    since: Time | None = None
    is_of_a_step: bool = False
    named_holders: tuple[tuple[str, str], ...] = ()  # namespace and name
    limit: int | None = None
    free: int | None = None


def is_in_database(lock: str) -> bool:
    return lock.split("/")[1:2] == ["Database"]


def holds_of(workflow: Workflow) -> tuple[Hold, ...]:
    slots = Counter(lock for lock, _ in _records(workflow, "holding"))
    return tuple(Hold(lock, number) for lock, number in slots.items())


def lock_waits_of(workflow: Workflow) -> tuple[LockWait, ...]:
    """By the phase and the nodes, since a `waiting` record stays after the lock has been granted."""
    waiting: dict[str, tuple[datetime | None, bool, str]] = {}
    if workflow.status.phase in ("", "Pending") and (match := _WAITING.match(workflow.status.message)):
        waiting[match[1]] = (workflow.meta.creation_timestamp, False, workflow.status.message)
    for node in workflow.live_nodes:
        if node.synchronization_status and (lock := node.awaited_lock):
            first = waiting[lock][0] if lock in waiting else None
            if first is None or (node.started_at and node.started_at < first):
                waiting[lock] = (node.started_at, True, node.message)
    if not waiting:
        return ()
    named: dict[str, dict[tuple[str, str], None]] = {}
    for lock, holder in _records(workflow, "waiting"):
        namespace, name, *_ = f"{holder}/".split("/")
        if name:
            named.setdefault(lock, {})[namespace, name] = None
    return tuple(
        LockWait(lock, since, is_of_a_step, tuple(named.get(lock, ())), *_limit_and_free(lock, message))
        for lock, (since, is_of_a_step, message) in waiting.items()
    )


def lock_holding_nodes(workflow: Workflow) -> set[str]:
    """IDs. Through 3.5.10 a holder is written as the ID alone, and later after the namespace and the run."""
    return {holder.rpartition("/")[2] for _, holder in _records(workflow, "holding")}


def only_waits_for_locks(workflow: Workflow) -> bool:
    return all(node.awaited_lock or (node.is_group and not node.is_backing_off) for node in workflow.live_nodes)


def _records(workflow: Workflow, state: str) -> Iterator[tuple[str, str]]:
    """Each lock with each of its holders."""
    if not (locks := workflow.status.synchronization):
        return
    for entry in mappings(mapping(locks, "mutex").get(state)):
        if (lock := text(entry.get("mutex"))) and (holder := text(entry.get("holder"))):
            yield lock, holder
    for entry in mappings(mapping(locks, "semaphore").get(state)):
        if (lock := text(entry.get("semaphore"))) and isinstance(holders := entry.get("holders"), list):
            yield from ((lock, holder) for holder in holders if text(holder))


def _limit_and_free(lock: str, message: str) -> tuple[int | None, int | None]:
    if not (match := _SLOTS.search(message)):
        return None, None
    number, limit = map(int, match.groups())
    # The message of a database lock counts the slots that are taken, and any other those that are free.
    return limit, limit - number if is_in_database(lock) else number
