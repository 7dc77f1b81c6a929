"""What the rules about locks and slots share."""

from collections.abc import Iterator

from reconciler.argo import ALL_NAMESPACES, Case, Kind, Lock, LockWait, is_in_database, locks_of, pulse_of
from reconciler.rules.finding import Evidence

MOST_RUNS = 3  # that the evidence names
UNDATED = "Nothing records when the last holder let go. If that was seconds ago, Argo is about to hand it on."


def awaited_locks(case: Case) -> list[tuple[Lock, LockWait]]:
    run = case.fleet.runs.get(case.workflow.key)
    return [(locks_of(case.fleet)[wait.lock], wait) for wait in run.waits] if run else []


def waiting_nodes(case: Case, lock: Lock) -> tuple[str, ...]:
    return tuple(node.id for node in case.workflow.live_nodes if node.awaited_lock == lock.name)


def controller_is_down(case: Case) -> bool:
    """Then nothing is handed over, and the queue is not to blame."""
    pulse = pulse_of(case)
    return pulse is not None and not pulse.is_alive


def about(case: Case, namespace: str, text: str) -> Evidence:
    return Evidence(text, "" if namespace == case.workflow.namespace else namespace)


def unseen_runs(case: Case) -> Iterator[str]:
    if not case.fleet.knows(Kind.WORKFLOW, ALL_NAMESPACES):
        yield "Not every namespace's workflows were seen. `kubectl get workflows -A` would settle this."


def unseen_holders(case: Case, lock: Lock) -> Iterator[str]:
    yield from unseen_runs(case)
    if is_in_database(lock.name):
        yield "A database lock can be held from another cluster. Argo's table `sync_state` would settle this."
