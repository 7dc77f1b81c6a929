"""Changing a step's image, memory, CPU or deadline, in every copy of its template that the run holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from reconciler.argo import (
    MAIN,
    Case,
    Difference,
    Json,
    Node,
    Workflow,
    all_templates,
    argo_duration,
    call_name,
    call_of,
    calls_in,
    container_as_run,
    containers_of,
    is_loop,
    mapping,
    mappings,
    template_of,
    template_reference,
    text,
)
from reconciler.plans import NoPlanError
from reconciler.plans.changes import amounts
from reconciler.plans.changes.draft import Draft
from reconciler.utils import format_duration, listed, quoted

_UNSURE = "Its controller's settings could not be read. If they say Strict or Secure, this overrides that."


@dataclass(frozen=True)
class StepChange:
    """An empty field stays as it is."""

    image: str = ""
    memory: str = ""
    cpu: str = ""
    deadline: str = ""
    container: str = MAIN

    def __bool__(self) -> bool:
        return bool(self.image or self.memory or self.cpu or self.deadline)


def why_templates_are_fixed(case: Case) -> str:
    controller = case.fleet.controller_of(case.workflow)
    if not (controller and controller.requires_templates):
        return ""
    return (
        f"Its controller has `templateReferencing: {controller.referencing}`, so a run must match its template. "
        "Change the template, and then retry with --latest-template, or resubmit."
    )


def change_steps(draft: Draft, nodes: Sequence[Node], change: StepChange) -> None:
    if reason := why_templates_are_fixed(draft.case):
        raise NoPlanError(reason)
    workflow = draft.as_workflow()
    template = _only_template(workflow, nodes)
    node = nodes[0]
    copies = list(_copies(workflow, node, template))
    others = _other_users(workflow, node, template)
    if change.image or change.memory or change.cpu:
        _check(workflow, node, template, change, is_shared=bool(others))
        _change_container(draft, node, copies, change)
    if change.deadline:
        _change_deadline(draft, node, copies, amounts.deadline_seconds(change.deadline))
    if others:
        draft.cautions.append(f"{quoted(others)} has the same template, and gets the change too whenever it runs.")
    draft.effects.append("The change is for this run alone. Its source stays as it is.")
    if template_reference(workflow) and draft.case.fleet.controller_of(workflow) is None:
        draft.costs.append(_UNSURE)
        draft.needs_admin = True


def _only_template(workflow: Workflow, nodes: Sequence[Node]) -> Json:
    templates = {id(template): template for node in nodes if (template := template_of(workflow, node))}
    if not templates:
        raise NoPlanError("There is no step to change; name one that has had a pod, with --step.")
    if len(templates) > 1:
        names = quoted(dict.fromkeys(call_name(node) or node.label for node in nodes))
        raise NoPlanError(f"Steps {names} have different templates; say which to change, with --step.")
    return next(iter(templates.values()))


def _copies(workflow: Workflow, node: Node, template: Json) -> Iterator[Json]:
    templates = [*all_templates(workflow), *mappings(workflow.spec.get("templates"))]
    if node.template_name or node.template_ref:
        return (other for other in templates if other == template)
    own = call_name(node)
    inline = [
        call["inline"]
        for other in templates
        for call in calls_in(other)
        if call.get("name") == own and call.get("inline") == template
    ]
    stored = workflow.status.stored_templates
    return iter([*inline, *(mapping(stored, key) for key in stored if key.endswith(f"/inline/{own}"))])


def _other_users(workflow: Workflow, node: Node, template: Json) -> list[str]:
    name = template.get("name")
    calls = (call for other in all_templates(workflow) for call in calls_in(other))
    users = (
        call for call in calls if name and name in (call.get("template"), mapping(call, "templateRef").get("template"))
    )
    return sorted({text(call.get("name")) for call in users} - {call_name(node)})


def _check(workflow: Workflow, node: Node, template: Json, change: StepChange, is_shared: bool) -> None:
    containers = containers_of(template)
    if change.container not in containers:
        choice = f"choose {listed(containers)} with --container" if containers else "it runs none of its own"
        raise NoPlanError(f'Step "{node.label}" has no container "{change.container[:80]}"; {choice}.')
    spec = workflow.effective_spec
    patches = [text(holder.get("podSpecPatch")) for holder in (template, mapping(spec, "templateDefaults"), spec)]
    for name in ("image", "memory", "cpu"):
        # A patch is applied last, and one that is a single parameter may hold anything.
        if getattr(change, name) and any(_may_set(patch, name) for patch in patches):
            raise NoPlanError(
                f"A podSpecPatch may set its {name}, which would undo the change; change what that reads."
            )
    varies = "inputs." in text(containers[change.container].get("image"))
    if change.image and varies and (is_shared or is_loop(call_of(workflow, node) or {})):
        raise NoPlanError("Its image comes from an input, which can differ from step to step; change the parameter.")


def _may_set(patch: str, name: str) -> bool:
    words = patch.replace('"', " ").replace("'", " ").replace(":", " ").split()
    return name in words or patch.lstrip().startswith("{{")


def _change_container(draft: Draft, node: Node, copies: list[Json], change: StepChange) -> None:
    case = draft.case
    image, resources = container_as_run(case.workflow, node, case.step_pods.get(node.id), change.container)
    step = (call_name(node) or node.label) + ("" if change.container == MAIN else f" ({change.container})")
    containers = [found for template in copies if (found := containers_of(template).get(change.container))]
    if change.image and amounts.checked_image(change.image) != image:
        draft.differences.append(Difference("image", step, image, change.image))
        draft.runs_code = True
        for container in containers:
            container["image"] = change.image
    for name, written in (("memory", change.memory), ("cpu", change.cpu)):
        for side, amount in amounts.new_amounts(resources, name, written).items() if written else ():
            before = str(mapping(resources, side).get(name, ""))
            draft.differences.append(Difference(f"{name} {side[:-1]}", step, before, amount))
            for container in containers:
                declared = mapping(container, "resources")
                container["resources"] = declared | {side: mapping(declared, side) | {name: amount}}


def _change_deadline(draft: Draft, node: Node, copies: list[Json], seconds: int) -> None:
    before = argo_duration(copies[0].get("activeDeadlineSeconds") or copies[0].get("timeout"))
    after = format_duration(timedelta(seconds=seconds))
    draft.differences.append(
        Difference("deadline", call_name(node) or node.label, format_duration(before) if before else "", after)
    )
    for template in copies:
        template["activeDeadlineSeconds"] = seconds
        if "timeout" in template:
            template["timeout"] = f"{seconds}s"
    whole = draft.case.workflow.effective_spec.get("activeDeadlineSeconds")
    if isinstance(whole, int) and 0 < whole < seconds:
        draft.cautions.append(
            f"The run as a whole still has a deadline of {format_duration(timedelta(seconds=whole))}."
        )
