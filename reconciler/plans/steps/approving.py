"""Approving or rejecting one suspend step, in one write."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

import msgspec

from reconciler.argo import (
    Case,
    Difference,
    Kind,
    Node,
    Workflow,
    context_of,
    mapping,
    mappings,
    questions_of,
    steps_named,
    waiting_steps,
)
from reconciler.plans import NoPlanError, Plan, Resumes, merge, nodes_patch, outlook, patched, timestamp
from reconciler.plans.changes.parameters import require_a_choice, require_known
from reconciler.plans.steps import outputs
from reconciler.plans.steps.goals import StepsEnd
from reconciler.utils import listed, quoted, shortened


def why_no_decision(workflow: Workflow) -> str:
    if workflow.is_terminal or workflow.is_completed:
        return "It has already ended."
    if workflow.is_offloaded:
        return "Its nodes are offloaded to Argo's database, which Refloat only reads; decide in Argo Server."
    return "" if waiting_steps(workflow) else "None of its steps waits for approval."


def waiting_step(workflow: Workflow, written: str) -> Node:
    """With no name, the only one."""
    waiting = waiting_steps(workflow)
    found = steps_named(workflow, written, waiting) if written else waiting
    if len(found) == 1:
        return found[0]
    names = listed((f"{node.label} ({node.id})" for node in found or waiting), most=8)
    raise NoPlanError(
        f"Say which step: {names}." if found else f"Step {written[:200]!r} does not wait for approval; {names} does."
    )


def approve(case: Case, node: Node, given: Mapping[str, str], now: datetime) -> Plan:
    questions = questions_of(node)
    require_known(given, [question.name for question in questions], "value to supply, named")
    values = _defaults(node) | dict(given)
    if missing := [question.name for question in questions if question.name not in values]:
        raise NoPlanError(
            f'Step "{node.label}" needs a value for {quoted(missing)}; give it, as with -p {missing[0]}=VALUE.'
        )
    for question in questions:
        require_a_choice(question.name, values[question.name], question.choices)
    plan = _decision(case, node, "Approve", "Succeeded", values, now)
    changes = [Difference("input", name, "", shortened(value)) for name, value in context_of(node).items()]
    changes += [Difference("output", name, "", shortened(value)) for name, value in values.items()]
    # Defaults are left to each read, since under masking they must not be stored.
    return replace(plan, changes=tuple(changes), params=plan.params | ({"values": dict(given)} if given else {}))


def reject(case: Case, node: Node, now: datetime) -> Plan:
    return _decision(case, node, "Reject", "Failed", _defaults(node), now)


def _defaults(node: Node) -> dict[str, str]:
    return {question.name: question.default for question in questions_of(node) if question.default is not None}


def _decision(case: Case, node: Node, verb: str, phase: str, values: Mapping[str, str], now: datetime) -> Plan:
    workflow = case.workflow
    done = f"{verb.removesuffix('e')}ed"
    parameters = outputs.with_values(mappings(mapping(node.outputs).get("parameters")), values)
    fields = {"phase": phase, "finishedAt": timestamp(now), "message": f"{done} through Refloat"}
    supplied = {"outputs": mapping(node.outputs) | {"parameters": parameters}} if parameters else {}
    patch = {"status": nodes_patch(workflow, {node.id: fields | supplied})}
    patch = patched(patch, outputs.exported(workflow, parameters)) if phase == "Succeeded" else patch
    is_suspended = workflow.spec.get("suspend") is True
    others = [other.label for other in waiting_steps(workflow) if other.id != node.id]
    return Plan(
        verb.lower(),
        f'{verb} "{shortened(node.label, 80)}"',
        effects=(
            f'"{node.label}" becomes {phase}.',
            *([f"{quoted(others)} still waits for a decision of its own."] if others else []),
            *outlook.what_follows(case, [msgspec.structs.replace(node, phase=phase)]),
        ),
        costs=(f"The step counts as {done.lower()}, which cannot be taken back.",),
        # With its time, since a retried run waits at a step with the same ID.
        losses=(f"The wait of {node.name}, since {timestamp(node.started_at or now)}",),
        cautions=("The run is suspended as a whole too, and stays so until it is resumed.",) if is_suspended else (),
        writes=(merge(f"Mark the step as {phase}", Kind.WORKFLOW, workflow.meta, patch),),
        goal=StepsEnd(phase, Resumes.past(workflow, [node.id])),
        params={"step": node.id},
        is_ordinary=True,
    )
