"""The mutexes and semaphores of a fleet, with who holds each and who waits."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from reconciler.argo.fleet.claims import LockWait, is_in_database
from reconciler.argo.fleet.fleet import Fleet, Name
from reconciler.argo.fleet.runs import Run
from reconciler.argo.objects import ConfigMap, Kind, latest
from reconciler.utils import cycles_in


@dataclass(frozen=True, eq=False)
class Lock:
    name: str  # Argo's: NAMESPACE/Mutex/NAME, NAMESPACE/ConfigMap/NAME/KEY or NAMESPACE/Database/KEY
    limit: int | None
    holders: tuple[Run, ...]
    waiters: tuple[Run, ...]  # in queue order
    waits: tuple[LockWait, ...]  # one for each waiter
    taken: int  # the steps of one run can hold several slots
    former_holders: tuple[Name, ...]  # named as holder by a waiter, but finished or gone
    unseen_holders: tuple[Name, ...]  # named as holder by a waiter, in a namespace or cluster that was not listed
    config_map: ConfigMap | None

    @property
    def namespace(self) -> str:
        return self.name.partition("/")[0]

    @property
    def label(self) -> str:
        return label_of(self.name)

    @property
    def has_room(self) -> bool:
        return self.limit is not None and self.taken + len(self.unseen_holders) < self.limit

    @property
    def paused_front(self) -> Run | None:
        """The head of the queue, if it cannot take its turn. A suspended run still takes a workflow-level lock."""
        return self.waiters[0] if self.waiters and self.waiters[0].is_paused and self.waits[0].is_of_a_step else None

    @property
    def is_leaked(self) -> bool:
        """The next in line was told that it is full, and no holder is left. A hand-over looks so for some seconds."""
        if self.holders or self.unseen_holders or not self.former_holders or self.paused_front:
            return False
        return bool(self.waits[0].named_holders) and not self.waits[0].free

    @cached_property
    def idle_since(self) -> datetime | None:
        return latest(*(run.idle_since for run in self.holders))


def label_of(lock: str) -> str:
    source, _, rest = lock.partition("/")[2].partition("/")
    noun = {"Mutex": "mutex", "ConfigMap": "semaphore", "Database": "database lock"}.get(source)
    return f"{noun} {rest}" if noun else f"lock {lock}"


def locks_of(fleet: Fleet) -> Mapping[str, Lock]:
    """By Argo's name."""
    return fleet.index(_locks)


def deadlocks(fleet: Fleet) -> list[frozenset[str]]:
    """The locks on each wait-for cycle that cannot end: all are full, and all their holders do nothing but wait."""
    return fleet.index(_deadlocks)


def _locks(fleet: Fleet) -> dict[str, Lock]:
    holders: defaultdict[str, list[tuple[Run, int]]] = defaultdict(list)
    queues: defaultdict[str, list[tuple[Run, LockWait]]] = defaultdict(list)
    for run in sorted((run for run in fleet.runs.values() if run.holds or run.waits), key=_place_in_queue):
        for hold in run.holds:
            holders[hold.lock].append((run, hold.slots))
        for wait in run.waits:
            queues[wait.lock].append((run, wait))
    return {name: _lock(fleet, name, holders[name], queues[name]) for name in sorted({*holders, *queues})}


def _place_in_queue(run: Run) -> tuple[int, float, Name]:
    return -run.priority, run.created_at.timestamp() if run.created_at else 0, run.key


def _lock(fleet: Fleet, name: str, holders: list[tuple[Run, int]], queue: list[tuple[Run, LockWait]]) -> Lock:
    namespace, source, map_name, key, *_ = f"{name}///".split("/")
    config_map = fleet.config_maps.get((namespace, map_name)) if source == "ConfigMap" else None
    written = str(config_map.data.get(key)).strip() if config_map else ""
    waits = tuple(wait for _, wait in queue)
    told = max((wait.limit for wait in waits if wait.limit is not None), default=None)
    former = []
    unseen = []
    for holder in dict.fromkeys(holder for wait in waits for holder in wait.named_holders):
        if run := fleet.runs.get(holder):
            if run.has_ended:
                former.append(holder)
        elif fleet.knows(Kind.WORKFLOW, holder[0]) and not is_in_database(name):
            former.append(holder)
        else:
            unseen.append(holder)
    return Lock(
        name=name,
        limit=1 if source == "Mutex" else int(written) if written.isdecimal() and len(written) < 10 else told,
        holders=tuple(run for run, _ in holders),
        waiters=tuple(run for run, _ in queue),
        waits=waits,
        taken=sum(slots for _, slots in holders),
        former_holders=tuple(former),
        unseen_holders=tuple(unseen),
        config_map=config_map,
    )


def _deadlocks(fleet: Fleet) -> list[frozenset[str]]:
    locks = locks_of(fleet)
    jammed = {name for name, lock in locks.items() if _is_full_of_idlers(lock)}
    # Whoever waits for a lock that can come free can go on, and so can free its own.
    moving = [name for name in locks if name not in jammed]
    while moving:
        freed = {hold.lock for run in locks[moving.pop()].waiters for hold in run.holds} & jammed
        jammed -= freed
        moving += freed
    return cycles_in({name: {wait.lock for run in locks[name].holders for wait in run.waits} for name in jammed})


def _is_full_of_idlers(lock: Lock) -> bool:
    is_full = bool(lock.limit and lock.taken >= lock.limit)
    return is_full and not lock.unseen_holders and all(run.idle_since for run in lock.holders)
