"""From what a person calls a step to its nodes."""

from collections.abc import Iterable

from reconciler.argo.objects import Node, Workflow
from reconciler.argo.spec.templates import call_name
from reconciler.argo.timing.series import step_path


def steps_named(workflow: Workflow, written: str, among: Iterable[Node]) -> list[Node]:
    """Return those that have this ID, name or path, or that are attempts or items of what has it.

    Several IDs may be given, with commas between them.
    """
    among = list(among)
    if all(key in workflow.nodes for key in written.split(",")):
        named = [workflow.nodes[key] for key in written.split(",")]
    else:
        named = [node for node in workflow.nodes.values() if written in (node.name, node.label)]
    if not named:
        return [node for node in among if written in (call_name(node), step_path(workflow, node))]
    names = {node.name for node in named}
    stems = tuple(f"{name}(" for name in names)
    return [node for node in among if node.name in names or (node.name.startswith(stems) and _is_own(node, names))]


def _is_own(node: Node, names: set[str]) -> bool:
    """A step inside an item's own template is not that item."""
    name = node.name
    while name.endswith(")") and name not in names:
        name = name.rpartition("(")[0]
    return name in names
