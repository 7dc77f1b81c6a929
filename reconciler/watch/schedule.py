"""When a watcher must look at a workflow again although it has not changed.

Time alone can change a diagnosis, and so can other runs and the objects that are looked up. A run is therefore looked
at every 30 s, until a look finds the same as the last, and the same for a later time too. It then sleeps until that
time, unless something that it depends on changes.
"""

import zlib
from collections.abc import Callable, Collection
from datetime import UTC, datetime, timedelta
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from reconciler.argo import Case, Name, Need, depends_on_other_runs, is_settled, keys, needs_of
from reconciler.rules import Diagnosis, FindingRecord, Grace, catalogue, diagnose
from reconciler.rules.queues import awaited_locks
from reconciler.rules.why.why import why_of

_LOOK_AGAIN = timedelta(seconds=30)
_LARGE_LOOKS_APART = 4  # times as long, since a large run takes seconds to judge
_NAP = timedelta(minutes=10)  # at most, for a run that is timed against baselines, which change unannounced
_MINUTES_AN_HOUR = 60
_NEVER = datetime.max.replace(tzinfo=UTC)


class Others(Enum):
    """Which other runs bear on a diagnosis."""

    IN_QUEUES = auto()  # those that hold a lock or wait for one
    ALL = auto()


Dependency = Need | Others


class _Look(NamedTuple):
    at: datetime
    was_well: bool
    is_stuck: bool
    sources: tuple[str, str]  # its template and its cron
    outcome: int
    sleeps_on: frozenset[Dependency] | None = None  # None while it is looked at every 30 s


class NextLooks:
    def __init__(self, grace: Grace) -> None:
        self._grace = grace
        self._looks: dict[Name, _Look] = {}
        self._soonest = _NEVER

    @property
    def unsettled(self) -> Collection[Name]:
        return self._looks.keys()

    @property
    def stuck(self) -> set[Name]:
        return {name for name, look in self._looks.items() if look.is_stuck}

    @property
    def needs(self) -> set[Need]:
        """What must still be looked up for the runs that sleep."""
        shared = {look.sleeps_on for look in self._looks.values()}
        return {need for dependencies in shared for need in dependencies or () if isinstance(need, Need)}

    def using(self, sources: Collection[str]) -> list[Name]:
        return [name for name, look in self._looks.items() if look.sources[0] in sources or look.sources[1] in sources]

    def due(self, now: datetime) -> tuple[list[Name], list[Name]]:
        """Those that were not well, and those that were."""
        if now < self._soonest:
            return [], []
        self._soonest = min((look.at for look in self._looks.values()), default=_NEVER)
        due = [(name, look.was_well) for name, look in self._looks.items() if look.at <= now]
        return [name for name, was_well in due if not was_well], [name for name, was_well in due if was_well]

    def is_troubled(self, name: Name) -> bool:
        return name in self._looks and not self._looks[name].was_well

    def drop(self, name: Name) -> None:
        self._looks.pop(name, None)

    def note(self, diagnosis: Diagnosis, now: datetime, is_large: bool = False) -> None:
        workflow = diagnosis.case.workflow
        awaits_nodes = _awaits_nodes(diagnosis.case)
        if diagnosis.matches or awaits_nodes or not is_settled(diagnosis.case):
            pause = _LOOK_AGAIN * (_LARGE_LOOKS_APART if is_large else 1)
            at = min(diagnosis.next_due or _NEVER, now + pause)
            was_well = not (diagnosis.matches or diagnosis.warnings or awaits_nodes)
            sources = (workflow.template_name, workflow.cron)
            self._set(workflow.key, _Look(at, was_well, bool(diagnosis.stuck), sources, _outcome_of(diagnosis)))
        else:
            self.drop(workflow.key)

    def put_off(self, case: Case, now: datetime) -> bool:
        """Let the run sleep if what is stored of it still holds, and will for a while. Return whether it does."""
        look = self._looks.get(case.workflow.key)
        if look is None or _awaits_nodes(case):
            return False
        present = diagnose(case, now, self._grace)
        if _outcome_of(present) != look.outcome or _follows_signs_of_life(present):
            return False
        for until in _horizons(case, now):
            if present.next_due and present.next_due <= until:
                continue
            if _outcome_of(diagnose(case, until, self._grace)) == look.outcome:
                self._set(case.workflow.key, look._replace(at=until, sleeps_on=_shared(_dependencies_of(case))))
                return True
        return False

    def wake(self, now: datetime, is_affected: Callable[[frozenset[Dependency]], bool]) -> None:
        for name, look in self._looks.items():
            if look.sleeps_on is not None and is_affected(look.sleeps_on):
                self._set(name, look._replace(at=now, sleeps_on=None))

    def _set(self, name: Name, look: _Look) -> None:
        self._looks[name] = look
        self._soonest = min(self._soonest, look.at)


def _outcome_of(diagnosis: Diagnosis) -> int:
    """A hash of all that is stored of a diagnosis."""
    groups = (diagnosis.stuck, diagnosis.pending, diagnosis.warnings)
    records = tuple(tuple(map(FindingRecord.of, findings)) for findings in groups)
    return hash((records, why_of(diagnosis), tuple(diagnosis.faults)))


def _awaits_nodes(case: Case) -> bool:
    workflow = case.workflow
    return workflow.is_offloaded and not workflow.nodes_known and bool(case.fleet.settings.argo_database_url)


def _follows_signs_of_life(diagnosis: Diagnosis) -> bool:
    is_late = any(catalogue()[finding.kind].is_timed for finding in (*diagnosis.matches, *diagnosis.warnings))
    return is_late and diagnosis.case.has_working_pod


def _horizons(case: Case, now: datetime) -> list[datetime]:
    """The farthest first. Each run has its own minute, so that those which fell asleep together wake apart."""
    minute = zlib.crc32(case.workflow.meta.uid.encode(errors="replace"))
    this_minute = now.replace(second=0, microsecond=0)
    nap = _NAP // timedelta(minutes=1)
    periods = [nap] if _is_timed(case) else [_MINUTES_AN_HOUR, nap]
    return [this_minute + timedelta(minutes=(minute - now.minute - 1) % period + 1) for period in periods]


def _is_timed(case: Case) -> bool:
    timing = case.timing
    is_annotated = not {keys.LIMIT, keys.DONE_BY}.isdisjoint(case.workflow.meta.annotations)
    return case.has_working_pod or is_annotated or timing.done_by is not None or timing.limit_seconds is not None


def _dependencies_of(case: Case) -> frozenset[Dependency]:
    found: set[Dependency] = set(needs_of(case))
    if depends_on_other_runs(case):
        locks = [lock for lock, _ in awaited_locks(case)]
        # A holder that has finished, or a holder's child, is in no queue.
        is_plain = all(lock.holders and not any(run.children for run in lock.holders) for lock in locks)
        found.add(Others.IN_QUEUES if locks and is_plain else Others.ALL)
    return frozenset(found)


@lru_cache(maxsize=1000)
def _shared(dependencies: frozenset[Dependency]) -> frozenset[Dependency]:
    """Thousands of runs have the same, and so keep one copy."""
    return dependencies
