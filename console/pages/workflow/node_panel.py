"""What the stored run says about one node."""

from typing import Any

from console.graph.items import Item, Shape, natural_order
from console.services.runs import Run
from reconciler.argo import BAD, Json, Workflow, location_of, mapping, mappings, step_facts

_MOST_VALUES = 30
_LONGEST_VALUE = 1000


def describe_node(run: Run, item_id: str) -> dict[str, Any]:
    item = run.tree.items.get(item_id) or next(iter(run.tree.top.members), None)
    if item is None:
        return {}
    attempts = _attempts(item)
    # A retry has no pod of its own, and a container's is the one around it.
    ran = attempts[-1] if item.shape is Shape.RETRY and attempts else item
    is_container = bool(ran.node and ran.node.type == "Container")
    pod = run.pods.get(ran.parent.id if is_container and ran.parent else ran.id)
    node = item.node
    row_of_steps = sorted(_row_after(item), key=lambda step: step.phase not in BAD)
    return {
        "item": item,
        "node": node,
        "message": _cut((node and node.message) or (ran.node and ran.node.message) or ""),
        "counts": sorted(item.counts().items()) if item.shape is not Shape.RETRY else [],
        "attempts": attempts[-_MOST_VALUES:],
        "hidden_attempts": len(attempts[_MOST_VALUES:]),
        "row_of_steps": row_of_steps[:_MOST_VALUES],
        "hidden_steps": len(row_of_steps[_MOST_VALUES:]),
        "pod": pod,
        "facts": ran.node and step_facts(run.workflow, ran.node, pod),
        # A pod is kept as it was last seen, and one that is force-deleted is never seen to end.
        "may_pod_be_gone": bool(pod and not pod.has_ended and ran.node and not (ran.node.is_live or ran.node.daemoned)),
        "inputs": _values(run.workflow, node.inputs if node else None),
        "outputs": _values(run.workflow, (node and node.outputs) or (ran.node and ran.node.outputs) or None),
    }


def _attempts(item: Item) -> list[Item]:
    retry = item if item.shape is Shape.RETRY else item.parent
    return retry.members if retry and retry.shape is Shape.RETRY else []


def _row_after(item: Item) -> list[Item]:
    if item.shape is not Shape.JOINT or item.parent is None:
        return []
    return sorted((target for source, target in item.parent.edges if source is item), key=natural_order)


def _values(workflow: Workflow, section: Json | None) -> list[tuple[str, str]]:
    section = mapping(section)
    values = [(parameter.get("name"), parameter.get("value", "")) for parameter in mappings(section.get("parameters"))]
    values += [
        (name, section[key]) for key, name in (("result", "result"), ("exitCode", "exit code")) if key in section
    ]
    for artifact in mappings(section.get("artifacts")):
        deleted = " (deleted)" if artifact.get("deleted") else ""
        values.append((f"{artifact.get('name')} (artifact)", location_of(workflow, artifact) + deleted))
    shown = [(_cut(name), _cut(value)) for name, value in values[:_MOST_VALUES]]
    return shown + ([("…", f"{len(values) - len(shown):,} more are in the YAML")] if len(values) > len(shown) else [])


def _cut(value: object) -> str:
    text = str(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}… (the rest is in the YAML)"
