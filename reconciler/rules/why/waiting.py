"""One sentence from the waits of an unfinished run."""

from collections import Counter

from reconciler.argo import Case
from reconciler.rules.waits import RUNNING, WAITING_TO_START, On, Wait, waits_of
from reconciler.rules.why.sentences import Why
from reconciler.utils import count

_MOST_STATES = 3


def why_waiting(case: Case) -> Why:
    waits = waits_of(case)
    if whole := next((wait for wait in waits if wait.on in (On.UNSEEN, On.PERSON) and _outranks_pods(wait)), None):
        return whole.why
    if of_pods := [wait for wait in waits if _is_of_a_pod(wait) and not (wait.on is On.LEFTOVER and wait.is_excused)]:
        return _pods(case, of_pods)
    calls = [wait for wait in waits if wait.on is On.AGENT]
    others = [wait for wait in waits if not _is_of_a_pod(wait) and wait.on is not On.AGENT]
    if others and not (calls and others[0].on is On.CONTROLLER):
        return others[0].why
    return Why(f"{count(len(calls), 'HTTP or plugin step')} waiting for an answer")


def _outranks_pods(wait: Wait) -> bool:
    """The whole run is suspended, or the pods are what was not seen."""
    return wait.node is None if wait.on is On.PERSON else not wait.reason


def _is_of_a_pod(wait: Wait) -> bool:
    is_podless = wait.on in (On.KUBELET, On.SCHEDULER, On.POD_CREATION, On.MISSING_POD)
    return wait.pod is not None or is_podless


def _pods(case: Case, waits: list[Wait]) -> Why:
    states = Counter(wait.why.text for wait in waits)
    starting = [state for state in states if state.startswith(WAITING_TO_START)]
    pending = sum(states.pop(state) for state in starting)
    if not states:
        return Why(f"{count(pending, 'pod')} {max(starting, key=len)}")
    (first, number), *rest = sorted(states.items(), key=lambda pair: pair[0] != RUNNING)[:_MOST_STATES]
    if first == RUNNING and all(wait.node and ".onExit" in wait.node.name for wait in waits):
        first += " for an exit handler"
    elif first == RUNNING and case.workflow.shutdown:
        first += " while it shuts down"
    parts = [f"{count(number, 'pod')} {first}", *(f"{more:,} {state}" for state, more in rest)]
    return Why(", ".join([*parts, f"{pending:,} pending"] if pending else parts))
