"""Tasks that the controller cannot find when it works out a DAG's phase.

It follows `children` from the DAG's node, and takes each child of a Retry node for an attempt. But when a retried step
has a retried hook, it hangs the next task on that hook's Retry node.
"""

from collections.abc import Collection
from typing import NamedTuple

from reconciler.argo.analysis.agenda import members_of
from reconciler.argo.objects import Node, Workflow
from reconciler.argo.spec.templates import call_name, calls_of


class LostTask(NamedTuple):
    task: Node
    attempt: Node  # the last of the step that it follows, whose child it should have been


def lost_tasks(workflow: Workflow, dag_ids: Collection[str]) -> list[LostTask]:
    """Only a task that no other depends on decides its DAG's phase."""
    nodes = workflow.nodes
    retry_above = {key: node for node in nodes.values() if node.type == "Retry" for key in node.children}
    if not retry_above:
        return []
    reachable = {key for node in nodes.values() if node.type != "Retry" for key in node.children}
    lost = []
    for key, hook in retry_above.items():
        task = nodes.get(key)
        step = retry_above.get(hook.id)
        if not (task and step) or key in reachable or task.boundary_id not in dag_ids:
            continue
        dag = nodes[task.boundary_id]
        name = call_name(task)
        is_last = task.name == f"{dag.name}.{name}" and name not in calls_of(workflow, dag).depended_on
        if is_last and (attempts := members_of(workflow, step)):
            lost.append(LostTask(task, attempts[-1]))
    return lost
