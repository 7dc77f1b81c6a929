"""What restarting, skipping and failing a step share: which steps can be stopped, and what that costs."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from reconciler.argo import (
    ARGOS_CONTAINERS,
    Case,
    Hold,
    Kind,
    Node,
    Pod,
    Workflow,
    drift_of,
    hold_of,
    is_daemon,
    keys,
    main_containers,
    steps_named,
)
from reconciler.plans import NoPlanError, Plan, timestamp
from reconciler.plans.goals import on_lost_nodes
from reconciler.plans.steps import holding
from reconciler.utils import format_duration, listed, quoted


def running_steps(workflow: Workflow) -> list[Node]:
    return [node for node in workflow.live_nodes if node.type == "Pod" and not is_daemon(workflow, node)]


def why_no_step_stops(workflow: Workflow) -> str:
    """What can be told without the pods."""
    if workflow.problem:
        return "It cannot be read; look at it with kubectl."
    if workflow.is_terminal or workflow.is_completed:
        return "It has ended; retry it instead."
    if workflow.is_offloaded or not workflow.nodes_known:
        return "Its nodes are offloaded to Argo's database, which Refloat only reads; stop the run, and retry it."
    if workflow.shutdown or workflow.is_deleting:
        return f"It is being {'shut down' if workflow.shutdown else 'deleted'}."
    if hold_of(workflow):
        return "Refloat is acting on one of its steps already; wait for that to end."
    return "" if running_steps(workflow) else "None of its steps has a pod at work."


def chosen_steps(workflow: Workflow, written: str) -> list[Node]:
    """With no name, the only one. Several are chosen only by their IDs, so that no more stop than were meant."""
    running = running_steps(workflow)
    found = steps_named(workflow, written, running) if written else running
    if not found:
        known = steps_named(workflow, written, workflow.nodes.values())
        what = "is not a pod at work" if known else "does not exist"
        raise NoPlanError(
            f"Step {written[:200]!r} {what}; choose from {quoted((node.label for node in running), most=8)}."
        )
    if len(found) > 1 and {node.id for node in found} != set(written.split(",")):
        names = listed((f"{node.label} ({node.id})" for node in found), most=8)
        raise NoPlanError(f"Say which step, by its name or node ID: {names}.")
    return found


def has_done_its_work(workflow: Workflow, pod: Pod) -> bool:
    """Then Argo is already ending the pod, by its name."""
    node = workflow.nodes[pod.node_id]
    mains = [container for name in main_containers(workflow, node, pod) if (container := pod.container(name))]
    has_failed = any(container.exit_code for container in mains)
    return pod.has_ended or has_failed or (bool(mains) and all(container.state == "terminated" for container in mains))


def obstacle(case: Case, nodes: Sequence[Node]) -> str:
    if reason := why_no_step_stops(case.workflow):
        return reason
    if unseen := [kind.plural for kind in (Kind.POD, Kind.TASK_RESULT) if not case.knows(kind)]:
        return f"Its {listed(unseen)} could not be listed; ask for that right."
    if (drift := drift_of(case)) and drift.is_seen and case.fleet.controller_of(case.workflow):
        return f"Template {drift.template} has changed under Secure, and suspending the run would waive that check."
    if waiting := [node.label for node in nodes if node.awaited_lock]:
        return f"{quoted(waiting)} waits for a lock, in whose queue Argo would keep its place."
    pods = holding.pods_of(case, nodes)
    for pod in pods:
        if has_done_its_work(case.workflow, pod) or pod.meta.deletion_timestamp:
            return f"Pod {pod.meta.name} is ending already; wait for Argo to record that, or repair the run."
        if held := [name for name in pod.meta.finalizers if name != keys.STATUS_FINALIZER]:
            return f"Pod {pod.meta.name} could not go, since {listed(held)} holds it."
    return on_lost_nodes(case, pods)


def stopping_plan(case: Case, action: str, title: str, nodes: Sequence[Node], now: datetime, last_write: str) -> Plan:
    if reason := obstacle(case, nodes):
        raise NoPlanError(reason)
    workflow = case.workflow
    pods = holding.pods_of(case, nodes)
    begun = [
        pod
        for pod in pods
        if any(container.started_at and container.name not in ARGOS_CONTAINERS for container in pod.containers)
    ]
    finishing = holding.finish(
        workflow, Hold(action, (), now, workflow.spec.get("suspend") is True or None), {}, last_write
    )
    return Plan(
        action,
        title,
        effects=tuple(_meanwhile(workflow, pods)),
        costs=("The step is stopped part-way, and its log goes with its pod.",) if begun else (),
        # With its time, since the step's next pod has the same name.
        losses=tuple(f"Pod {pod.meta.name}, created {timestamp(pod.meta.creation_timestamp or now)}" for pod in begun),
        writes=(holding.take_hold(workflow, action, nodes, now),),
        later_writes=(
            *map(holding.hide, pods),
            *map(holding.stop, pods),
            *holding.clear_results(case, nodes, action),
            finishing,
        ),
        params={"step": ",".join(node.id for node in nodes)},
        is_routine=True,
    )


def _meanwhile(workflow: Workflow, pods: Sequence[Pod]) -> Iterator[str]:
    if pods:
        grace = timedelta(seconds=min(max(pod.grace_seconds for pod in pods), holding.LONGEST_GRACE_SECONDS))
        yield f"The pod is told to stop, and is killed after {format_duration(grace)}. Refloat waits until it has gone."
    if workflow.spec.get("suspend") is True:
        yield "Someone has suspended the run, and it stays so: the rest happens once it is resumed."
    else:
        yield "The run is suspended until then. Steps that are running go on, and new ones wait."
