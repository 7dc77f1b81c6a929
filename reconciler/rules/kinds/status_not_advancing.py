from datetime import datetime, timedelta

from reconciler.argo import Case, Kind, Node, Pulse, drift_of, outcome_of, pulse_of, still_since, unnoticed_endings
from reconciler.plans.remedies import admission, log_advice, nudging
from reconciler.rules import CONTROLLER_DOWN, Finding, evidence, facts, queues, rule
from reconciler.rules.waits import On, waits_of
from reconciler.utils import quoted

_USUAL_LAG = timedelta(minutes=5)
_LARGE = 1_000_000  # bytes; etcd takes 1.5 MB
_MOST_STEPS = 5
_UNDATED = "The pod does not say when it ended. If that was seconds ago, Argo is about to record it."


@rule(
    "Status not advancing", grace=timedelta(minutes=10), rank=58, remedies=("nudge", "read-log", "restart-controller")
)
def status_not_advancing(case: Case, now: datetime) -> Finding | None:
    """A step's pod has ended and the controller has not recorded it, or the controller is down.

    ## Why it happens

    The controller is down, is far behind, or cannot save the workflow, for instance because it has grown too large.
    After a failed save it may not look at the run again for 20 minutes.

    ## How Refloat knows

    A pod ended minutes ago and its node is still Pending or Running. If the controller's Lease is no longer renewed,
    every run that waits for the controller is reported, as one item.

    ## What to do

    - **Make Argo look at it again** (`nudge`) changes an annotation, which is safe.
    - **Read the controller's log** (`read-log`) if that changes nothing.
    - **Restart the controller** (`restart-controller`) when it is down. The runs then catch up by themselves.

    ## What does not help

    Stop and Terminate need the controller too. Deleting the pod throws away a result that has not been recorded.
    """
    workflow = case.workflow
    if workflow.status.phase not in ("Pending", "Running") or workflow.is_completed:
        return None
    nodes = unnoticed_endings(case)
    if not nodes and not workflow.shutdown and case.is_at_work:
        return None
    pulse = pulse_of(case)
    if pulse and not pulse.is_alive:
        return _controller_down(case, pulse, nodes) if nodes or workflow.shutdown or still_since(case, now) else None
    ends = {wait.node.id: wait for wait in waits_of(case) if wait.on is On.CONTROLLER and wait.node and wait.pod}
    late = {key for key, wait in ends.items() if now - wait.since >= _USUAL_LAG}
    nodes = [node for node in nodes if node.id in late and not _is_awaited(case, node)]
    if not nodes or _is_refused(case):
        return None
    is_undated = all(ends[node.id].is_undated for node in nodes)
    return Finding(
        since=min(ends[node.id].since for node in nodes),
        cause="The controller has not recorded a pod's end",
        summary=f"The pod of {quoted(node.label for node in nodes)} has ended, and Argo has not recorded that.",
        evidence=evidence(
            *_about_pods(case, nodes),
            "The controller is alive." if pulse else "The controller's Lease was not seen, so it may be down.",
            "The workflow is over 1 MB, so saving it may fail. Split it, or offload its nodes."
            if len(workflow.raw) > _LARGE and not workflow.is_offloaded
            else "",
        ),
        nodes=tuple(node.id for node in nodes),
        remedies=(
            nudging.nudge(case),
            log_advice.read_log(case, "why the run is not saved"),
            admission.restart_controller(case, "Running pods are not harmed."),
        ),
        doubts=(*facts.unseen(case, Kind.TASK_RESULT), *([_UNDATED] if is_undated else [])),
        is_undated=is_undated,
        is_last_resort=True,
    )


def _controller_down(case: Case, pulse: Pulse, nodes: list[Node]) -> Finding:
    return Finding(
        since=facts.since(case, pulse.renewed_at, case.last_step_at),
        cause=pulse.cause,
        summary="The controller is down, so nothing records this run's progress or starts its next step.",
        evidence=evidence(
            queues.about(case, pulse.namespace, f"Lease {pulse.namespace}/{pulse.lease} is no longer renewed."),
            *_about_pods(case, nodes),
        ),
        nodes=tuple(node.id for node in nodes),
        remedies=(admission.restart_controller(case, "Running pods are not harmed."),),
        is_shared=True,
        cause_key=CONTROLLER_DOWN + case.workflow.instance,
        grace=timedelta(minutes=2),
        explains=facts.STANDSTILLS,
        blocks_shutdown=True,
    )


def _is_awaited(case: Case, node: Node) -> bool:
    """Argo leaves the node of a pod that succeeded open on purpose, until the step has reported."""
    result = case.task_results.get(node.id)
    is_open = result.label != "true" if result else node.id in case.workflow.unreported and case.knows(Kind.TASK_RESULT)
    return is_open and outcome_of(case.workflow, node, case.step_pods[node.id]) == "Succeeded"


def _is_refused(case: Case) -> bool:
    drift = drift_of(case)
    return bool(drift and drift.is_seen and case.fleet.controller_of(case.workflow))


def _about_pods(case: Case, nodes: list[Node]) -> list[str]:
    pods = ((node, case.step_pods[node.id]) for node in nodes[:_MOST_STEPS])
    return [f'Pod {pod.meta.name} is {pod.phase}, but "{node.label}" is still {node.phase}.' for node, pod in pods]
