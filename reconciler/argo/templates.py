"""From a node to the part of the spec that it runs."""

import re
from collections.abc import Iterator

from reconciler.argo.nodes import Node
from reconciler.argo.types import Json, mapping, mappings, text
from reconciler.argo.workflow import Workflow


def all_templates(workflow: Workflow) -> list[Json]:
    stored = mappings(list(workflow.status.stored_templates.values()))
    return [*mappings(workflow.effective_spec.get("templates")), *stored]


def template_of(workflow: Workflow, node: Node) -> Json | None:
    stored = workflow.status.stored_templates
    if reference := node.template_ref:
        scope = "cluster" if reference.cluster_scope else "namespaced"
        return mapping(stored, f"{scope}/{reference.name}/{reference.template}") or None
    if not node.template_name:
        return mapping(call_of(workflow, node), "inline") or None
    scope = node.template_scope if "/" in node.template_scope else f"namespaced/{node.template_scope}"
    if found := mapping(stored, f"{scope}/{node.template_name}"):
        return found
    local = mappings(workflow.effective_spec.get("templates"))
    return next((template for template in local if template.get("name") == node.template_name), None)


def rows_of(template: Json) -> list[list[Json]]:
    """The steps of a Steps template, row by row."""
    rows = template.get("steps")
    return [mappings(row) for row in rows] if isinstance(rows, list) else []


def calls_in(template: Json) -> Iterator[Json]:
    """The steps or tasks of a template."""
    yield from mappings(mapping(template, "dag").get("tasks"))
    for row in rows_of(template):
        yield from row


def call_name(node: Node) -> str:
    """The name of the step or task, without the attempt or loop item."""
    return node.label.partition("(")[0]


def call_of(workflow: Workflow, node: Node) -> Json | None:
    """The step or task that made a node."""
    boundary = workflow.nodes.get(node.boundary_id)
    # A boundary's name is a prefix of its members' names, which also ends the search on a cycle.
    if boundary is None or len(boundary.name) >= len(node.name):
        return None
    name = call_name(node)
    return next((call for call in calls_in(template_of(workflow, boundary) or {}) if call.get("name") == name), None)


def dependencies_of(task: Json) -> list[str]:
    """The tasks that a DAG task names in `dependencies` or `depends`."""
    named = task.get("dependencies")
    in_expression = re.findall(r"([A-Za-z0-9][\w-]*)(?:\.\w+)?", text(task.get("depends")))
    return list(dict.fromkeys([*map(text, named if isinstance(named, list) else []), *in_expression]))


def is_loop(call: Json) -> bool:
    return any(key in call for key in ("withItems", "withParam", "withSequence"))


def has_exit_hook(holder: Json) -> bool:
    """Of a workflow spec, a step or a task."""
    return bool(holder.get("onExit") or mapping(holder, "hooks").get("exit"))
