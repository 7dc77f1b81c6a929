"""What an outcome says of a run. It comes from the run as it was seen, and never from what was meant to happen."""

from reconciler.argo import Workflow
from reconciler.utils import quoted


def state_of(workflow: Workflow) -> str:
    if workflow.is_deleting:
        return f"The workflow is still being deleted, and waits for {quoted(workflow.meta.finalizers) or 'Kubernetes'}."
    if workflow.is_completed:
        return f"The workflow has finished as {workflow.status.phase}."
    if workflow.is_terminal:
        return f"The workflow is {workflow.status.phase}, and Argo has yet to mark it as completed."
    if workflow.spec.get("suspend") is True:
        return "The run is suspended."
    steps = [node for node in workflow.live_nodes if not node.is_group]
    if steps and all(node.is_clean_up for node in steps):
        return f"Its exit handler or hook {quoted(node.label for node in steps)} is running."
    place = f", at {quoted(node.label for node in steps)}" if steps else ""
    return f"The run is {'being shut down' if workflow.shutdown else workflow.status.phase or 'Pending'}{place}."
