"""From a node to the part of the spec that it runs."""

import re
from collections.abc import Iterator
from functools import cached_property
from weakref import WeakKeyDictionary

from reconciler.argo.objects import Json, Node, Workflow, mapping, mappings, text


class Calls:
    """The steps or tasks of one template, indexed so that a question about a node does not search them all."""

    def __init__(self, template: Json) -> None:
        self.template = template
        self.by_name = {text(call.get("name")): call for call in calls_in(template)}
        self.rows = {f"[{index}]": row for index, row in enumerate(rows_of(template))}

    @cached_property
    def depended_on(self) -> frozenset[str]:
        return frozenset(name for call in self.by_name.values() for name in dependencies_of(call))

    @cached_property
    def followed_by_a_row(self) -> frozenset[str]:
        return frozenset(text(call.get("name")) for row in list(self.rows.values())[:-1] for call in row)

    @cached_property
    def with_result_read(self) -> frozenset[str]:
        """Those whose standard output the template refers to, as `steps.NAME` or as `steps['NAME']`."""
        return frozenset(re.findall(r"(?:steps|tasks)\W{1,4}([\w-]+)\W{1,5}outputs\.result", repr(self.template)))


class _Index:
    def __init__(self, workflow: Workflow) -> None:
        self.local = {
            text(template.get("name")): template for template in mappings(workflow.effective_spec.get("templates"))
        }
        self.calls: dict[int, Calls] = {}  # by the identity of a template, which the workflow keeps alive


_INDEXES: WeakKeyDictionary[Workflow, _Index] = WeakKeyDictionary()


def _index_of(workflow: Workflow) -> _Index:
    return _INDEXES.get(workflow) or _INDEXES.setdefault(workflow, _Index(workflow))


def all_templates(workflow: Workflow) -> list[Json]:
    """Inline ones too."""
    found = [*_index_of(workflow).local.values(), *mappings(list(workflow.status.stored_templates.values()))]
    for template in found:
        found.extend(inline for call in calls_in(template) if (inline := mapping(call, "inline")))
    return found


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
    return _index_of(workflow).local.get(node.template_name)


def calls_of(workflow: Workflow, group: Node) -> Calls:
    """Of a Steps or DAG node."""
    template = template_of(workflow, group)
    known = _index_of(workflow).calls
    if template is None:
        return Calls({})
    return known.get(id(template)) or known.setdefault(id(template), Calls(template))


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
    """The name of the step or task, without the attempt or loop item. Nothing for a hook."""
    # From 3.7 a template's annotation can replace the display name, so it counts only as the end of the full name.
    if node.name.endswith(f".{node.label}") and "." not in node.label:
        return node.label.partition("(")[0]
    stem = node.name or node.label
    while stem.endswith(")") and "(" in stem:
        stem = stem.rpartition("(")[0]
    owner, _, name = stem.rpartition(".")
    return "" if name == "onExit" or owner.endswith(".hooks") else name


def call_of(workflow: Workflow, node: Node) -> Json | None:
    """The step or task that made a node."""
    boundary = workflow.boundary_of(node)
    return calls_of(workflow, boundary).by_name.get(call_name(node)) if boundary else None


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


def is_daemon(workflow: Workflow, node: Node) -> bool:
    """Whether or not it has got ready."""
    return node.daemoned or (template_of(workflow, node) or {}).get("daemon") is True
