"""Suspend and Resume, written as the `argo` command writes them."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

import msgspec

from reconciler.argo import (
    Case,
    Json,
    Kind,
    Node,
    Workflow,
    all_templates,
    drift_of,
    hold_of,
    keys,
    mapping,
    mappings,
    supplied_outputs,
    text,
    waiting_steps,
)
from reconciler.plans import Pauses, Plan, Resumes, ShutsDown, merge, nodes_patch, outlook, timestamp
from reconciler.utils import count, quoted, shortened

# Argo Server's note of who acted last, which would credit that person with this change.
_ACTOR_LABELS = [
    f"workflows.argoproj.io/{name}" for name in ("action", "actor", "actor-email", "actor-preferred-username")
]


def why_no_suspend(workflow: Workflow) -> str:
    if workflow.is_terminal or workflow.is_completed:
        return "It has already ended."
    if workflow.spec.get("suspend") is True and not ((hold := hold_of(workflow)) and not hold.suspend):
        return "It is already suspended."
    if workflow.shutdown:
        return "It is being shut down, and suspending it would keep it from ending."
    return ""


def why_no_resume(workflow: Workflow) -> str:
    if workflow.is_terminal or workflow.is_completed:
        return "It has already ended."
    if hold_of(workflow):
        return "Refloat has suspended it while it acts on a step; wait for that to end."
    if not workflow.nodes_known and any("suspend" in template for template in all_templates(workflow)):
        return "Its nodes are offloaded to Argo's database, and a step may be waiting there; resume it in Argo Server."
    waiting = waiting_steps(workflow)
    if waiting and workflow.is_offloaded:
        return "The step that waits is among nodes offloaded to Argo's database; resume it in Argo Server."
    if not waiting and workflow.spec.get("suspend") is not True:
        return "It is not suspended."
    for node in waiting:
        if unset := [
            text(parameter.get("name")) for parameter in supplied_outputs(node) if _default(parameter) is None
        ]:
            return f'Step "{node.label}" needs a value for {quoted(unset)}; give it with `refloat approve`.'
    return ""


def suspend(case: Case) -> Plan:
    drift = drift_of(case)
    is_secure = drift is not None and case.fleet.controller_of(case.workflow) is not None
    waiver = outlook.secure_waiver(case, drift, "Argo does not refuse the changed template while the run is suspended.")
    skipped = ("Its controller is set to Secure, and skips that check while the run is suspended.",)
    patch = _unsigned(case.workflow) | {"spec": {"suspend": True}}
    if hold := hold_of(case.workflow):  # so that the action which holds it leaves it suspended
        theirs = msgspec.json.encode(msgspec.structs.replace(hold, suspend=True)).decode()
        patch["metadata"] = mapping(patch, "metadata") | {"annotations": {keys.HOLD: theirs}}
    return Plan(
        "suspend",
        "Suspend",
        effects=(*_while_suspended(case), *(skipped if is_secure and not waiver else ())),
        costs=waiver,
        writes=(merge("Set spec.suspend to true", Kind.WORKFLOW, case.workflow.meta, patch),),
        goal=Pauses(),
        needs_admin=is_secure or bool(waiver),
    )


def resume(case: Case, now: datetime) -> Plan:
    workflow = case.workflow
    waiting = waiting_steps(case.workflow)
    patch = _unsigned(workflow)
    changes = []
    waiver: tuple[str, ...] = ()
    if workflow.spec.get("suspend") is True:
        patch["spec"] = {"suspend": None}
        changes.append("Remove spec.suspend")
        waiver = _waiver_on_resuming(case)
    if waiting:
        patch["status"] = nodes_patch(workflow, {node.id: _approved(node, now) for node in waiting})
        changes.append(f"Mark {count(len(waiting), 'waiting step')} as Succeeded")
    # As a cost with each step listed, so that agreeing to one approval never gives a later one.
    approval = ("Every step that waits counts as approved, which cannot be taken back.",) if waiting else ()
    deleted = ("Someone has deleted this run, and it would still start new pods.",)
    return Plan(
        "resume",
        "Resume",
        effects=outlook.what_follows(case),
        costs=(*approval, *waiver, *(deleted if workflow.is_deleting and outlook.can_start_pods(workflow) else ())),
        losses=tuple(sorted(_approval(case, node) for node in waiting)),
        writes=(merge("; ".join(changes), Kind.WORKFLOW, workflow.meta, patch),),
        goal=Resumes.past(workflow, [node.id for node in waiting]),
        needs_admin=bool(waiver),
    )


def lift_suspension(case: Case) -> Plan:
    """For a run that has been told to end. Unlike Resume, it approves no waiting step."""
    waiver = _waiver_on_resuming(case)
    handlers = ("Any exit handlers and hooks start now, although someone suspended the run.",)
    patch = _unsigned(case.workflow) | {"spec": {"suspend": None}}
    return Plan(
        "lift-suspension",
        "Lift the suspension",
        effects=("Argo then ends the run, as it was told to.", *outlook.clean_up(case)),
        costs=(*(() if case.workflow.shutdown == "Terminate" else handlers), *waiver),
        writes=(merge("Remove spec.suspend", Kind.WORKFLOW, case.workflow.meta, patch),),
        goal=ShutsDown(),
        needs_admin=bool(waiver),
    )


def _waiver_on_resuming(case: Case) -> tuple[str, ...]:
    resumed = replace(case, workflow=replace(case.workflow, spec=case.workflow.spec | {"suspend": None}))
    return outlook.secure_waiver(
        case, drift_of(resumed), "Argo makes one pass on the stored template, and then refuses it."
    )


def _while_suspended(case: Case) -> Iterator[str]:
    yield "No new step starts until the run is resumed. Pods that have started run to their end."
    if later := outlook.steps_to_come(case.workflow):
        yield f"These steps wait: {quoted(later)}."
    if case.workflow.effective_spec.get("activeDeadlineSeconds") is not None:
        yield "Its deadline keeps counting."
    if any(spec.get("synchronization") for spec in (case.workflow.effective_spec, *all_templates(case.workflow))):
        yield "It keeps its locks and its place in their queues, so other runs may wait for it."


def _unsigned(workflow: Workflow) -> Json:
    stale = [label for label in _ACTOR_LABELS if label in workflow.meta.labels]
    return {"metadata": {"labels": dict.fromkeys(stale)}} if stale else {}


def _parameters(node: Node) -> list[Json]:
    return mappings(mapping(node.outputs).get("parameters"))


def _default(parameter: Json) -> object:
    return mapping(parameter, "valueFrom").get("default")


def _approved(node: Node, now: datetime) -> Json:
    fields: Json = {"phase": "Succeeded", "finishedAt": timestamp(now)}
    if supplied := supplied_outputs(node):
        parameters = [
            _with_default(parameter) if parameter in supplied else parameter for parameter in _parameters(node)
        ]
        fields["outputs"] = mapping(node.outputs) | {"parameters": parameters}
    return fields


def _with_default(parameter: Json) -> Json:
    return {key: value for key, value in parameter.items() if key != "valueFrom"} | {"value": _default(parameter)}


def _approval(case: Case, node: Node) -> str:
    """It is stored with the action, so it quotes no value where values are masked."""
    path = node.name.removeprefix(case.workflow.name).lstrip(".")
    place = f" (at {path})" if path not in ("", node.label) else ""
    is_masked = case.fleet.settings.mask_values
    values = [
        f"for {text(parameter.get('name'))}"
        if is_masked
        else f'{text(parameter.get("name"))} = "{shortened(str(_default(parameter)))}"'
        for parameter in supplied_outputs(node)
    ]
    return f'Approves "{node.label}"{place}' + (f", with the default {', '.join(values)}" if values else "")
