from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from reconciler.argo import Case, Fleet, Lock, Run, is_in_database, locks_of
from reconciler.plans import Plan, advice
from reconciler.plans.remedies import admission
from reconciler.rules import Finding, evidence, facts, queues, rule
from reconciler.rules.waits import AFTER_RESYNC, On, finding_of, waits_of
from reconciler.utils import count

_HAND_OVER = timedelta(minutes=1)


@dataclass(frozen=True)
class _Leak:
    holders: list[Run]
    ended_at: datetime
    proven_after: timedelta


@rule(
    "Lock held by a run that is over",
    grace=timedelta(minutes=2),
    rank=60,
    remedies=("restart-controller", "release-database-lock"),
)
def lock_leaked(case: Case, now: datetime) -> Finding | None:
    """The run waits for a mutex or semaphore that Argo still counts as held by a finished or deleted run.

    ## Why it happens

    The controller keeps its locks in memory, and missed a release. Argo 3.6.0 does so when a run holds several mutexes,
    and any version when someone ends a run by hand and drops its `status.synchronization`. The controller sweeps up
    after a deleted holder once a minute, so such a lock stays only if that sweep fails.

    ## How Refloat knows

    No unfinished run holds the lock, and Argo still names a finished run as the holder: to a run that joined the queue
    afterwards, or for 25 minutes, in which it has looked at every waiter again.

    A holder that was deleted leaves no time behind, so for some seconds a normal hand-over looks the same. A watcher
    sees the deletion, and a single pass looks a second time. From a file, the finding is only likely.

    ## What to do

    - **Restart the controller** (`restart-controller`). It rebuilds its locks from the runs that are alive.
    - **Release the database lock** (`release-database-lock`), since a restart does not clear one of those.

    ## What does not help

    Changing or resubmitting the waiting run: it joins the same queue.
    """
    return _of_finished_run(case, now) or _of_deleted_run(case, now)


def _of_deleted_run(case: Case, now: datetime) -> Finding | None:
    for wait in (wait for wait in waits_of(case) if wait.on is On.FREE_LOCK and now - wait.since >= _HAND_OVER):
        lock = locks_of(case.fleet)[wait.reason]
        deleted = [name for name in lock.waits[0].named_holders if name not in case.fleet.runs]
        if not (lock.is_leaked and deleted) or queues.controller_is_down(case):
            continue
        finding = finding_of(
            [wait],
            f"Leaked {lock.label} in {lock.namespace}",
            f"Argo never released {lock.label} when its holder was deleted, so nothing that waits for it starts.",
            _release(case, lock),
            also=[
                queues.about(case, namespace, f"Argo names {namespace}/{name} as the holder, which no longer exists.")
                for namespace, name in deleted[: queues.MOST_RUNS]
            ],
        )
        doubts = (*queues.unseen_holders(case, lock), *([queues.UNDATED] if wait.is_undated else []))
        return replace(finding, nodes=queues.waiting_nodes(case, lock), doubts=doubts, is_shared=True)
    return None


def _of_finished_run(case: Case, now: datetime) -> Finding | None:
    for lock, wait in queues.awaited_locks(case):
        leak = case.fleet.index(_leaks).get(lock.name)
        if leak is None or now - leak.ended_at < leak.proven_after or queues.controller_is_down(case):
            continue
        named = (
            queues.about(case, run.namespace, f"Argo names {run.full_name} as the holder, which is {run.phase}.")
            for run in leak.holders[: queues.MOST_RUNS]
        )
        return Finding(
            since=facts.since(case, leak.ended_at, wait.since),
            cause=f"Leaked {lock.label} in {lock.namespace}",
            summary=f"Argo never released {lock.label} when its holder finished, so nothing that waits for it starts.",
            evidence=evidence(*named, f"No unfinished run holds it. In its queue: {count(len(lock.waiters), 'run')}."),
            nodes=queues.waiting_nodes(case, lock),
            remedies=(_release(case, lock),),
            doubts=tuple(queues.unseen_holders(case, lock)),
            is_shared=True,
        )
    return None


def _leaks(fleet: Fleet) -> dict[str, _Leak]:
    return {name: leak for name, lock in locks_of(fleet).items() if lock.is_leaked and (leak := _leak(fleet, lock))}


def _leak(fleet: Fleet, lock: Lock) -> _Leak | None:
    named = set(lock.waits[0].named_holders)
    holders = [run for name in sorted(named) if (run := fleet.runs.get(name)) and run.has_ended]
    ends = [run.finished_at for run in holders if run.finished_at]
    # A head of the queue that has other work may be held back by its own parallelism, and not be asking at all.
    if len(ends) < len(named) or not lock.waiters[0].idle_since:
        return None
    ended_at = max(ends)
    told_after = (
        wait.since - ended_at
        for wait in lock.waits
        if wait.since and wait.free == 0 and set(wait.named_holders) == named
    )
    # Argo looks at each waiter every 20 minutes. Until then one can name an old holder, though the lock has moved on.
    return _Leak(holders, ended_at, min([AFTER_RESYNC, *(moment for moment in told_after if moment >= _HAND_OVER)]))


def _release(case: Case, lock: Lock) -> Plan:
    if not is_in_database(lock.name):
        return admission.restart_controller(case, "It forgets the lock, and running pods carry on.")
    return advice(
        "release-database-lock",
        "Release the database lock",
        "In Argo's database, `SELECT name, workflowkey, controller FROM sync_state WHERE held` lists the holders.",
        "Delete the row of the run that is over, after checking that it is not another cluster's.",
    )
