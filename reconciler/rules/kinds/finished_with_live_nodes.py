from collections.abc import Iterator
from datetime import datetime, timedelta

from reconciler.argo import BAD, Case, Kind, Node, call_of, has_exit_hook, mapping, missing_outputs, retry_of
from reconciler.plans.remedies import closing
from reconciler.rules import Finding, evidence, facts, rule
from reconciler.utils import quoted

_MOST_NODES = 5


@rule("Finished with open nodes", grace=timedelta(minutes=2), rank=40, judges_copies=True, remedies=("close-nodes",))
def finished_with_live_nodes(case: Case, now: datetime) -> Finding | None:
    """The run has finished, but one of its nodes, often an exit hook, is Running for ever.

    ## Why it happens

    A stopped DAG fails without waiting for the exit hooks of its tasks, and Argo never looks at a finished run again.
    Since 3.4.17 and 3.5.3 it waits for the hooks of the last tasks only. A run that ends in Error leaves its inner
    nodes open too. The record is then wrong, and before 3.6.6 `argo retry` refuses the run.

    ## How Refloat knows

    The run is completed, a node is Pending or Running, and its pod has ended or is gone. While the pod still works,
    only the record is early, and nothing is reported. A stopped task whose exit hook never started gets a warning:
    whatever that hook cleans up is still there, and it cannot be started from outside.

    ## What to do

    - **Close the open nodes** (`close-nodes`) gives each the real ending of its pod, with its outputs, children first.
      A group becomes Succeeded only when all of it ran. It needs confirmation when a pod is gone or a step's outputs
      are lost; such a node becomes Error, so that a retry runs it again.

    ## What does not help

    Waiting, or restarting the controller. Setting the `completed` label back to false leaves the run unfinished for
    good on the versions that have this fault most.
    """
    workflow = case.workflow
    if not workflow.is_terminal or not (workflow.is_archived or (workflow.is_completed and not workflow.is_deleting)):
        return None
    if not workflow.live_nodes:
        return _hook_never_ran(case)
    if any(pod.node_id in workflow.nodes and workflow.nodes[pod.node_id].is_live for pod in case.running_pods):
        return None
    # A daemon that is still up really is Running.
    nodes = [node for node in workflow.live_nodes if node.id not in case.step_pods or case.step_pods[node.id].has_ended]
    if not nodes:
        return None
    blamed = [node for node in nodes if not node.is_group] or nodes
    is_hook = all(".onExit" in node.name for node in blamed)
    return Finding(
        since=facts.since(case, case.last_step_at),
        cause="Stopped before an exit hook ended" if is_hook else "Ended before its steps were recorded",
        summary=(
            f"The run has finished, but {quoted(node.label for node in blamed)} is still recorded as "
            f"{blamed[0].phase}, and Argo will not look at it again."
        ),
        evidence=evidence(*_about_pods(case, blamed[:_MOST_NODES]), "Before 3.6.6, `argo retry` refuses such a run."),
        nodes=tuple(node.id for node in blamed),
        remedies=(closing.close_nodes(case, nodes, now),),
        doubts=tuple(_doubts(case, nodes)),
    )


def _doubts(case: Case, nodes: list[Node]) -> Iterator[str]:
    pods = [(node, case.step_pods.get(node.id)) for node in nodes if node.type == "Pod"]
    if any(pod is None for _, pod in pods):
        yield from facts.unseen(case, Kind.POD)
    if any(pod and pod.phase == "Succeeded" and missing_outputs(case, node) for node, pod in pods):
        yield from facts.unseen(case, Kind.TASK_RESULT)


def _about_pods(case: Case, nodes: list[Node]) -> Iterator[str]:
    for node in nodes:
        if pod := case.step_pods.get(node.id):
            yield f"Pod {pod.meta.name} has ended: {pod.ending}."
        elif node.type != "Pod":
            yield f'"{node.label}" is a {node.type} node, which only the controller would close.'
        elif case.knows(Kind.POD):
            yield f'The pod of "{node.label}" is gone.'


def _hook_never_ran(case: Case) -> Finding | None:
    workflow = case.workflow
    if workflow.shutdown != "Stop":  # Terminate skips hooks by design
        return None
    skipped = [
        node
        for node in workflow.nodes.values()
        if node.phase in BAD
        and node.type != "TaskGroup"
        and f"{node.name}.onExit" not in workflow.nodes_by_name
        and not retry_of(workflow, node)
        and has_exit_hook(call := call_of(workflow, node) or {})
        and "expression" not in mapping(call, "hooks", "exit")
    ]
    if not skipped:
        return None
    return Finding(
        since=facts.since(case, workflow.status.finished_at),
        cause="An exit hook never ran",
        summary=f"The exit hook of {quoted(node.label for node in skipped)} never ran, so its clean-up was not done.",
        evidence=evidence("The run was stopped, and Argo ended it without starting that hook."),
        nodes=tuple(node.id for node in skipped),
        is_warning=True,
    )
