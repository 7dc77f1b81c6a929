from dataclasses import replace
from datetime import datetime, timedelta

from reconciler.argo import Case, Lock, LockWait, locks_of
from reconciler.plans import advice, outlook, refloat
from reconciler.plans.remedies import admission, nudging
from reconciler.rules import Finding, evidence, facts, queues, rule
from reconciler.rules.waits import On, finding_of, last_releases, overdue

_FLOOR = timedelta(minutes=1)


@rule(
    "Lock is free, but not granted",
    grace=timedelta(minutes=10),
    rank=62,
    remedies=("resume-front", "nudge", "restart-controller"),
)
def lock_free_not_granted(case: Case, now: datetime) -> Finding | None:
    """The run waits for a mutex or semaphore that has a free slot.

    ## Why it happens

    Argo gives a lock only to the head of the queue. A run that was suspended while one of its steps waited keeps its
    place and never takes its turn. Also, before 3.4.17 and 3.5.3, raising a semaphore's limit wakes no waiter.

    ## How Refloat knows

    The lock has fewer holders than its limit, and either the head of its queue is suspended, or its ConfigMap has a
    higher limit than the one that Argo last gave that run. Or nobody has held it for 25 minutes, in which Argo has
    looked at every waiter again. A head of the queue that has other work, or needs several locks, is not reported.

    ## What to do

    - **Resume the run at the head of the queue** (`resume-front`), or end it.
    - **Make Argo look at it again** (`nudge`), when the limit was raised. Argo then reads the new limit.
    - **Restart the controller** (`restart-controller`), which builds the queue anew.
    """
    if case.workflow.spec.get("suspend") is True:
        return None
    for lock, wait in queues.awaited_locks(case):
        if not lock.has_room:
            continue
        finding = _behind_paused_run(case, lock, wait) if lock.paused_front else _limit_raised(case, lock, wait, now)
        if finding and now - finding.since >= _FLOOR and not queues.controller_is_down(case):
            return finding
    return _never_granted(case, now)


def _never_granted(case: Case, now: datetime) -> Finding | None:
    if not (waits := overdue(case, now, On.FREE_LOCK)) or queues.controller_is_down(case):
        return None
    lock = locks_of(case.fleet)[waits[0].reason]
    finding = finding_of(
        waits,
        f"Nobody is given {lock.label} in {lock.namespace}",
        f"Nobody holds {lock.label}, and Argo does not give it to the next in line.",
        admission.restart_controller(case, "It builds the queue anew, and running pods carry on."),
    )
    doubts = (*queues.unseen_holders(case, lock), *([queues.UNDATED] if finding.is_undated else []))
    return replace(finding, doubts=doubts, is_shared=True, is_last_resort=True)


def _behind_paused_run(case: Case, lock: Lock, wait: LockWait) -> Finding | None:
    front = lock.waiters[0]
    if front.instance != case.fleet.runs[case.workflow.key].instance:
        return None  # each controller has a queue of its own
    # Only evidence can be hidden from a reader who may not see another namespace.
    is_named = front.namespace == case.workflow.namespace
    resume = refloat("resume", front.full_name if is_named else "NAMESPACE/NAME")
    return Finding(
        since=facts.since(case, wait.since, case.fleet.index(last_releases).get(lock.name)),
        cause=f"Suspended run ahead for {lock.label} in {lock.namespace}",
        summary=f"There is room in {lock.label}, but a suspended run at the head of its queue blocks the rest.",
        evidence=evidence(
            _usage(lock), queues.about(case, front.namespace, f"{front.full_name} is first in line, and is suspended.")
        ),
        nodes=queues.waiting_nodes(case, lock),
        remedies=(
            advice(
                "resume-front",
                "Resume the run at the head of the queue",
                f"Ask whoever suspended it, then run {resume}. It takes the lock, and the queue moves again.",
            ),
            admission.restart_controller(case, "The suspended run loses its place in the queue."),
        ),
        doubts=tuple(queues.unseen_holders(case, lock)),
        is_shared=True,
    )


def _limit_raised(case: Case, lock: Lock, wait: LockWait, now: datetime) -> Finding | None:
    """Only for the head of the queue, since no other run can be given the slot."""
    front = lock.waiters[0]
    is_front = front.key == case.workflow.key
    if not (
        is_front and front.idle_since and lock.config_map and wait.limit and lock.limit and wait.limit < lock.limit
    ):
        return None
    # Unless all whom it was told of still hold the lock, this may be a hand-over.
    if not wait.named_holders or set(wait.named_holders) != {run.key for run in lock.holders}:
        return None
    since = facts.since(case, front.idle_since, lock.config_map.last_written_at)
    return Finding(
        since=since,
        cause="A raised limit went unnoticed",
        summary=f"The limit of {lock.label} was raised to {lock.limit}, and Argo has not given this run the new slot.",
        evidence=evidence(_usage(lock), f"Argo last told this run that the limit is {wait.limit}."),
        nodes=queues.waiting_nodes(case, lock),
        remedies=(nudging.nudge(case).costing(*outlook.waking_risks(case, since, now)),),
        doubts=tuple(queues.unseen_holders(case, lock)),
    )


def _usage(lock: Lock) -> str:
    return f"Slots taken by unfinished runs: {lock.taken} of {lock.limit}."
