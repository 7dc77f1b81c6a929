"""Locks as they are shown to someone who may see only some namespaces."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from reconciler.argo.fleet.fleet import Fleet, Name
from reconciler.argo.fleet.locks import Lock, deadlocks, locks_of


@dataclass(frozen=True)
class LockReport:
    """Runs are written NAMESPACE/NAME."""

    name: str
    label: str
    namespace: str
    limit: int | None
    holders: list[str]
    waiters: list[str]  # in queue order
    former_holders: list[str]  # finished or gone; given only for a leaked lock
    unseen_holders: int
    is_leaked: bool
    is_deadlocked: bool


def lock_reports(fleet: Fleet, sees: Callable[[str], bool]) -> list[LockReport]:
    """Those that a visible run holds or waits for, the troubled and the busy first."""
    in_cycles = {name for cycle in deadlocks(fleet) for name in cycle}
    reports = (_report(lock, lock.name in in_cycles, sees) for lock in locks_of(fleet).values())
    shown = [report for report in reports if report.holders or report.waiters]
    return sorted(shown, key=lambda lock: (not (lock.is_leaked or lock.is_deadlocked), -len(lock.waiters)))


def _report(lock: Lock, is_deadlocked: bool, sees: Callable[[str], bool]) -> LockReport:
    def seen(names: Iterable[Name]) -> list[str]:
        return [f"{namespace}/{name}" for namespace, name in names if sees(namespace)]

    holders = seen(run.key for run in lock.holders)
    return LockReport(
        name=lock.name,
        label=lock.label,
        namespace=lock.namespace,
        limit=lock.limit,
        holders=holders,
        waiters=seen(run.key for run in lock.waiters),
        former_holders=seen(lock.former_holders) if lock.is_leaked else [],
        unseen_holders=len(lock.unseen_holders) + len(lock.holders) - len(holders),
        is_leaked=lock.is_leaked,
        is_deadlocked=is_deadlocked,
    )
