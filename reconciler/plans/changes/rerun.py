"""What may be changed as a run is retried or resubmitted."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from reconciler.argo import BAD, Node, Workflow, drift_of, has_next_attempt, steps_named, template_reference
from reconciler.plans import NoPlanError
from reconciler.plans.changes.draft import STORED_SPEC, STORED_TEMPLATES, Draft
from reconciler.plans.changes.latest import take_latest
from reconciler.plans.changes.parameters import set_parameters
from reconciler.plans.changes.steps import StepChange, change_steps


@dataclass(frozen=True)
class Changes:
    parameters: Mapping[str, str] = field(default_factory=dict)
    step: StepChange = field(default_factory=StepChange)
    of_step: str = ""  # by default, those that failed
    latest_template: bool = False


NO_CHANGES = Changes()


def failed_steps(workflow: Workflow) -> list[Node]:
    """Those with a pod, without exit handlers and attempts that another has followed."""
    failed = (node for node in workflow.nodes.values() if node.type == "Pod" and node.phase in BAD)
    last = [node for node in failed if not has_next_attempt(workflow, node)]
    return [node for node in last if not node.is_clean_up] or last


def change_for_retry(draft: Draft, changes: Changes, again: Collection[str], chosen: Node | None) -> None:
    """`again` holds the IDs of the nodes that run again, and `chosen` is the one that the retry starts from."""
    case = draft.case
    workflow = case.workflow
    template = workflow.status.stored_spec or {}
    if changes.latest_template and changes.step:
        raise NoPlanError("Either take the latest template or change a step, since one would undo the other.")
    if changes.latest_template:
        take_latest(draft, (node for node in workflow.nodes.values() if node.id not in again and node.type == "Pod"))
        template = _current_spec(draft)
    if changes.step:
        steps = _steps(workflow, changes.of_step or (chosen.id if chosen else ""))
        if not (rerun := [node for node in steps if node.id in again]) and steps:
            raise NoPlanError(
                f'Step "{steps[0].label}" is kept, so the change would do nothing; retry from it with --from.'
            )
        change_steps(draft, rerun, changes.step)
    set_parameters(draft, changes.parameters, template)
    if any(difference.what == "parameter" for difference in draft.differences):
        draft.effects.append("The steps that are kept ran with the old values.")
        _satisfy_secure(draft, changes)


def change_for_resubmission(draft: Draft, changes: Changes) -> None:
    """Of the status, only the templates that were changed are left. Without them Argo would read the originals."""
    workflow = draft.case.workflow
    if changes.step:
        change_steps(draft, _steps(workflow, changes.of_step), changes.step)
    original = workflow.status.stored_templates
    changed = {
        key: found for key, found in draft.as_workflow().status.stored_templates.items() if found != original[key]
    }
    stored_spec = draft.status.get(STORED_SPEC) if changes.step else None
    draft.document["status"] = {
        key: kept for key, kept in ((STORED_SPEC, stored_spec), (STORED_TEMPLATES, changed)) if kept
    }
    set_parameters(draft, changes.parameters, stored_spec or _current_spec(draft))


def _steps(workflow: Workflow, written: str) -> list[Node]:
    if not written:
        return failed_steps(workflow)
    if steps := steps_named(workflow, written, (node for node in workflow.nodes.values() if node.type == "Pod")):
        return steps
    raise NoPlanError(f"It has no step {written[:200]!r} with a pod; give a step's name or node ID, as on its graph.")


def _current_spec(draft: Draft) -> dict[str, object]:
    """Return that of the template that it was made from, or else the copy that it stored."""
    workflow = draft.case.workflow
    reference = template_reference(workflow)
    template = reference and draft.case.fleet.templates.get(reference[1])
    return template.spec if template else workflow.status.stored_spec or {}


def _satisfy_secure(draft: Draft, changes: Changes) -> None:
    """Secure compares the stored spec with its own, to the letter, so it is left to make that again."""
    controller = draft.case.fleet.controller_of(draft.case.workflow)
    if controller and controller.is_secure and not changes.latest_template:
        if (drift := drift_of(draft.case)) and (drift.is_seen or not drift.is_template_known):
            raise NoPlanError(
                f"Template {drift.template} may have changed, and its controller is Secure; add --latest-template."
            )
        draft.status.pop(STORED_SPEC, None)
