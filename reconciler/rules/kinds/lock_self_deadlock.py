from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from reconciler.argo import Case, Fleet, Lock, Run, deadlocks, label_of, latest, locks_of
from reconciler.plans import Plan, advice, refloat
from reconciler.plans.remedies import shutdown
from reconciler.rules import Evidence, Finding, facts, queues, rule

_FLOOR = timedelta(minutes=1)  # two runs are read at different moments, so a cycle can seem to exist


@dataclass(frozen=True)
class _Cycle:
    locks: frozenset[str]
    idle_since: datetime | None
    is_one_run: bool


@rule("Deadlocked on locks", grace=timedelta(minutes=2), rank=61, remedies=("reorder-locks", "terminate-run"))
def lock_self_deadlock(case: Case, now: datetime) -> Finding | None:
    """The run waits for a lock that it holds itself, or that a run holds which is waiting for this one.

    ## Why it happens

    A step asks for a lock that its workflow or an enclosing template already has, or two workflows take the same locks
    in a different order. Before 3.5.11, a controller that restarts can also lose track of which step holds a mutex.

    ## How Refloat knows

    Every slot of the lock is taken, and for a minute all its holders have done nothing but wait for locks of which
    the same is true. Steps that queue behind a sibling that is working are not reported.

    ## What to do

    - **Take the locks in one order** (`reorder-locks`), and each at one level only. Then submit the run again.
    - **Terminate the run** (`terminate-run`) frees what it holds. Ending one run of a cycle is enough.

    ## What does not help

    Waiting, or retrying the same spec.
    """
    for lock, wait in queues.awaited_locks(case):
        cycle = case.fleet.index(_cycles).get(lock.name)
        holds = case.fleet.runs[case.workflow.key].holds
        held = next((hold.lock for hold in holds if hold.lock in cycle.locks), None) if cycle else None
        if cycle is None or held is None or case.running_pods:
            continue
        since = facts.since(case, cycle.idle_since, wait.since)
        if now - since < _FLOOR:
            continue
        other = f"and holds {label_of(held)}. The runs that hold these locks all wait for each other."
        is_limit_unseen = "/ConfigMap/" in lock.name and lock.config_map is None
        doubt = f"The ConfigMap of {lock.label} was not seen, so its limit may have been raised."
        return Finding(
            since=since,
            cause="It waits for itself" if cycle.is_one_run else "Runs wait for each other",
            summary=f"The run waits for {lock.label}, " + ("which it holds itself." if cycle.is_one_run else other),
            evidence=tuple(_about_holder(case, lock, run) for run in lock.holders[: queues.MOST_RUNS]),
            nodes=queues.waiting_nodes(case, lock),
            remedies=tuple(_remedies(case)),
            doubts=(doubt,) if is_limit_unseen else (),
        )
    return None


def _cycles(fleet: Fleet) -> dict[str, _Cycle]:
    found: dict[str, _Cycle] = {}
    for names in deadlocks(fleet):
        holders = {run.key: run.idle_since for name in names for run in locks_of(fleet)[name].holders}
        found |= dict.fromkeys(names, _Cycle(names, latest(*holders.values()), len(holders) == 1))
    return found


def _about_holder(case: Case, lock: Lock, run: Run) -> Evidence:
    line = f"{run.full_name} holds {lock.label}, and does nothing but wait for {label_of(run.waits[0].lock)}."
    return queues.about(case, run.namespace, line)


def _remedies(case: Case) -> Iterator[Plan]:
    delete = refloat("delete", case.workflow.full_name)
    yield advice(
        "reorder-locks",
        "Take the locks in one order",
        "Change the spec so that every run takes its locks in the same order, and none inside itself.",
        f"Then end this run and submit it again. If Terminate does not end it, {delete} does.",
    )
    if not case.workflow.shutdown:
        caution = "Before Argo 4.0.10 and 4.1.2, a step that waits for a lock may ignore Terminate."
        yield replace(shutdown.terminate_as_remedy(case), cautions=(caution,))
