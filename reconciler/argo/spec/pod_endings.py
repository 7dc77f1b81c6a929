"""The phase that Argo gives a step once its pod has ended, worked out as the controller's `inferFailedReason` does."""

from collections.abc import Collection

from reconciler.argo.objects import REPORTERS, STOPPED_BY_SIGNAL, Node, Pod, Workflow, mapping, mappings, text
from reconciler.argo.spec.templates import template_of

_SUPERVISOR_FAILED = 65  # what `main` exits with when the supervisor could not prepare it


def main_containers(workflow: Workflow, node: Node | None, pod: Pod) -> list[str]:
    """The names of those that do the step's own work: the members of its container set, or else `main`."""
    if node is None:
        return ["main"]
    members = mappings(mapping(template_of(workflow, node), "containerSet").get("containers"))
    declared = [text(member.get("name")) for member in members]
    with_a_node = [
        container.name for container in pod.containers if f"{node.name}.{container.name}" in workflow.nodes_by_name
    ]
    return declared or with_a_node or ["main"]


def outcome_of(workflow: Workflow, node: Node | None, pod: Pod) -> str:
    """Succeeded, Failed or Error. Nothing while the pod has not ended."""
    if pod.phase != "Failed":
        return "Succeeded" if pod.phase == "Succeeded" else ""
    return "Failed" if pod.message else _by_containers(pod, main_containers(workflow, node, pod))


def _by_containers(pod: Pod, main: Collection[str]) -> str:
    own = [container for container in pod.containers if container.name in main]
    reporters = [container for container in pod.containers if container.name in REPORTERS]
    was_never_prepared = any(ending.exit_code == _SUPERVISOR_FAILED for ending in own) and pod.container("supervisor")
    first = [*reporters, *own] if was_never_prepared else [*own, *reporters]
    inits = [container for container in pod.containers if container.is_init]
    sidecars = [container for container in pod.containers if not container.is_init and container not in first]
    for container in (*inits, *first, *sidecars):
        if container.state == "waiting" and container.reason:
            return "Error"
        if not container.exit_code:
            continue
        if container.name in ("init", *REPORTERS):
            return "Error"
        # Argo stops sidecars itself, so their death by a signal is no failure.
        if container.name in main or container.exit_code not in STOPPED_BY_SIGNAL:
            return "Failed"
    return "Succeeded" if own and all(ending.exit_code == 0 for ending in first) else "Failed"
