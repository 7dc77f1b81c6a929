import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from reconciler.argo import keys
from reconciler.argo.case import Case
from reconciler.argo.kinds import Kind
from reconciler.phrases import shortened
from reconciler.plans.plan import advice
from reconciler.rules import facts, pod_steps
from reconciler.rules.finding import Finding, evidence
from reconciler.rules.pod_steps import Trouble, kubectl
from reconciler.rules.rule import rule

_FLOOR = timedelta(minutes=5)  # an autoscaler's time to add a machine
_PREFIX = "Unschedulable: "
_FULL = "No machine has room"
_CAUSES = {
    "A volume claim is missing or unbound": re.compile("persistentvolumeclaim", re.IGNORECASE),
    _FULL: re.compile("Insufficient |Too many pods|anti-affinity|free ports|max volume count"),
}


@rule("No machine takes a pod", grace=timedelta(minutes=30), rank=36)
def pod_unschedulable(case: Case, now: datetime) -> Finding | None:
    """The scheduler finds no machine for a step's pod.

    ## Why it happens

    The pod asks for more than any machine has free, its selectors or tolerations match none, or its volume claim is
    missing or unbound. Argo waits for as long as that lasts.

    ## How Refloat knows

    The scheduler has marked the pod Unschedulable for longer than an autoscaler needs. Pods that queue for room while
    the run's other pods work do not count. A pod of another scheduler, such as a batch queue, is only a warning.

    ## What to do

    - **Make room for it** (`make-room`): add a machine that fits, or create the claim. The pod then starts by itself.
      If the pod asks for the wrong thing, terminate the run and submit a corrected one.

    ## What does not help

    Deleting the pod, or restarting the controller.
    """
    found = list(_troubles(case))
    if any(each.reason == _FULL for each in found):
        # Each step that ends makes room, so the queue is moving.
        is_moving = pod_steps.has_working_pod(case) or now - facts.since(case) < _FLOOR
        found = [each for each in found if not (is_moving and each.reason == _FULL)]
    found = pod_steps.oldest_first(each for each in found if now - each.since >= _FLOOR)
    if not found:
        return None
    first = found[0]
    which = [first.pod.meta.name] if first.pod else ["-l", f"{keys.WORKFLOW}={case.workflow.name}"]
    make_room = advice(
        "make-room",
        "Make room for the pod",
        f"See what it asks for with {kubectl(case, 'describe', 'pod', *which)}",
        "Add or free a machine that fits, or create its volume claim. The pod then starts by itself.",
        "If it asks for the wrong thing, terminate the run and submit a corrected one.",
    )
    return Finding(
        since=facts.since(case, first.since, case.last_step_at if first.reason == _FULL else None),
        cause=first.reason,
        summary=f"The pod of step {pod_steps.steps_of(found)} cannot be scheduled: {first.reason.lower()}.",
        evidence=evidence(*pod_steps.details(found)),
        nodes=pod_steps.nodes_of(found),
        remedies=(make_room,),
        doubts=() if first.pod else tuple(facts.unseen(case, Kind.POD)),
        is_warning=all(each.pod and each.pod.has_own_scheduler for each in found),
    )


def _troubles(case: Case) -> Iterator[Trouble]:
    for step in pod_steps.live_steps(case):
        pod = step.pod
        if pod.unschedulable and not pod.host and not pod.meta.deletion_timestamp:
            yield Trouble.of(step, pod_steps.last_change(case, pod), *_explained(step.label, pod.unschedulable))
    for node in () if case.knows(Kind.POD) else pod_steps.podless_nodes(case):
        if node.phase == "Pending" and node.message.startswith(_PREFIX):
            explained = _explained(node.label, node.message.removeprefix(_PREFIX))
            yield Trouble(node.id, node.label, facts.since(case, node.started_at), *explained)


def _explained(step: str, message: str) -> tuple[str, str]:
    cause = next((cause for cause, pattern in _CAUSES.items() if pattern.search(message)), "No machine matches")
    return cause, f'The scheduler says of "{step}": {shortened(message, 400)}'
