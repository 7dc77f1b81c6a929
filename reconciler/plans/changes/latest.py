"""Having a retry follow the WorkflowTemplates as they are now."""

from collections.abc import Iterable
from dataclasses import replace

import msgspec

from reconciler.argo import (
    Case,
    Difference,
    Json,
    Kind,
    Name,
    Node,
    Template,
    Workflow,
    call_name,
    calls_of,
    joined,
    mapping,
    mappings,
    spec_differences,
    template_reference,
    templates_used_by,
    text,
)
from reconciler.plans import NoPlanError
from reconciler.plans.changes.draft import STORED_SPEC, STORED_TEMPLATES, Draft
from reconciler.utils import quoted

_SCOPES = {Kind.TEMPLATE: "namespaced", Kind.CLUSTER_TEMPLATE: "cluster"}  # as the keys of stored templates begin


def take_latest(draft: Draft, kept: Iterable[Node]) -> None:
    """The stored copies are removed, so that Argo itself reads the templates again."""
    case = draft.case
    workflow = case.workflow
    if not (used := templates_used_by(workflow)):
        raise NoPlanError("Its steps are all written in the run itself, so there is no template to take.")
    current = {(kind, name): current_template(draft, kind, name) for kind, name in used}
    after = _as_it_would_be(draft, current)
    if moved := [node.label for node in kept if not _keeps_its_place(workflow, after, node)]:
        raise NoPlanError(
            f"The template has moved or dropped {quoted(moved)}, so its work cannot be kept; resubmit instead."
        )
    differences = list(dict.fromkeys(_differences(draft, after)))
    draft.differences += differences
    # As a cost with each generation, so that agreeing to one version never runs a later one.
    draft.costs += [
        f"The steps that run follow template {name[1]} as it is now (generation {found.meta.generation})."
        for (_, name), found in current.items()
    ]
    if not differences:
        draft.cautions.append("No change to its template is seen since the run began.")
    draft.status.pop(STORED_SPEC, None)
    draft.status.pop(STORED_TEMPLATES, None)


def require_templates(case: Case) -> None:
    """Argo reads them as a run starts again, although the run holds a copy."""
    for kind, name in templates_used_by(case.workflow):
        if name not in case.fleet.templates and case.fleet.knows(kind, *name):
            raise NoPlanError(f"{kind} {name[1]} has been deleted, so nothing could start; create it again first.")


def has_changed(case: Case) -> bool:
    """Whether one of its templates is seen to differ from the copy that it holds."""
    used = templates_used_by(case.workflow)
    current = {(kind, name): found for kind, name in used if (found := case.fleet.templates.get(name))}
    draft = Draft(case, {})
    return len(current) == len(used) and any(_differences(draft, _as_it_would_be(draft, current)))


def current_template(draft: Draft, kind: Kind, name: Name) -> Template:
    fleet = draft.case.fleet
    if template := fleet.templates.get(name):
        return template
    raise NoPlanError(f"{kind} {name[1]} {'has been deleted' if fleet.knows(kind, *name) else 'could not be read'}.")


def _as_it_would_be(draft: Draft, current: dict[tuple[Kind, Name], Template]) -> Workflow:
    workflow = draft.case.workflow
    stored = {
        f"{_SCOPES[kind]}/{name[1]}/{text(template.get('name'))}": template
        for (kind, name), found in current.items()
        for template in mappings(found.spec.get("templates"))
    }
    spec = None
    if reference := template_reference(workflow):
        controller = draft.case.fleet.controller_of(workflow)
        spec = joined(
            controller.default_spec if controller else {}, current[reference].spec, workflow.spec, whole_arguments=True
        )
    return replace(workflow, status=msgspec.structs.replace(workflow.status, stored_spec=spec, stored_templates=stored))


def _differences(draft: Draft, after: Workflow) -> Iterable[Difference]:
    before = draft.case.workflow
    if after.status.stored_spec:
        is_default_unknown = draft.case.fleet.controller_of(before) is None
        old = {
            key: value
            for key, value in before.effective_spec.items()
            if key in after.effective_spec or not is_default_unknown
        }
        yield from spec_differences(_bare(old), _bare(after.effective_spec))
    for key, template in before.status.stored_templates.items():
        if "/inline/" not in key:
            yield from spec_differences(
                _bare(mapping(template)),
                _bare(mapping(after.status.stored_templates, key)),
                f"templates.{key.rpartition('/')[2]}",
            )


def _bare(part: Json) -> Json:
    """Without the empty fields that Argo adds to what it stores, and without what a retry resets."""

    def bare(value: object) -> object:
        if isinstance(value, list):
            return list(map(bare, value))
        return (
            _bare(value) if isinstance(value, dict) else str(value).lower() if isinstance(value, bool) else str(value)
        )

    fields = {
        key: bare(value) for key, value in part.items() if key not in ("shutdown", "suspend") and value is not None
    }
    return {key: value for key, value in fields.items() if value not in ({}, [], "")}


def _keeps_its_place(before: Workflow, after: Workflow, node: Node) -> bool:
    """Argo knows a step by its name, and in a Steps template by the number of its row too."""
    boundary = before.boundary_of(node)
    if boundary is None or (name := call_name(node)) not in calls_of(before, boundary).by_name:
        return True

    def place(workflow: Workflow) -> list[str] | None:
        calls = calls_of(workflow, boundary)
        rows = [number for number, row in calls.rows.items() if any(call.get("name") == name for call in row)]
        return rows if name in calls.by_name else None

    return place(before) == place(after)
