"""The two ways out for a run that `templateReferencing: Secure` has frozen."""

from collections.abc import Iterator
from datetime import datetime

from reconciler.argo import (
    Case,
    Json,
    Kind,
    all_templates,
    calls_in,
    mapping,
    mappings,
    recorded_outputs,
    text,
    uses_collection,
)
from reconciler.plans import Completes, Goal, MovesOn, Plan, merge, outlook
from reconciler.plans.remedies.settling import reported_in_status
from reconciler.utils import listed, quoted


def let_it_fail(case: Case) -> Plan:
    workflow = case.workflow
    # Argo deletes the task results as it fails the run, without reading them. This is the last chance to keep them.
    changes: dict[str, Json] = {
        node.id: {"outputs": outputs}
        for node in workflow.nodes.values()
        if (outputs := recorded_outputs(case, node)) != mapping(node.outputs)
    }
    # Argo ends no run that has a daemon node, and under Secure it never gets as far as closing one.
    changes |= {node.id: {"daemoned": None, "phase": "Succeeded"} for node in workflow.nodes.values() if node.daemoned}
    patch = {"status": reported_in_status(workflow, sorted(workflow.unreported), changes)}
    return Plan(
        "let-it-fail",
        "Let it fail, as Secure intends",
        effects=(
            "Argo ends the run in Error and releases its locks. Refloat then closes the nodes that this leaves open.",
            *outlook.what_is_cut_short(case),
            *(line for line in outlook.clean_up(case) if line.startswith("Its TTL")),
        ),
        costs=tuple(_skipped_by_failing(case)),
        writes=(
            merge("Mark the ended steps as reported, and keep their outputs", Kind.WORKFLOW, workflow.meta, patch),
        ),
        goal=Completes(),
    )


def finish_on_stored_template(case: Case, since: datetime, now: datetime) -> Plan:
    daemons = {node.id for node in case.workflow.nodes.values() if node.daemoned}
    return waive_secure(
        case,
        "finish-on-stored-template",
        "Finish on the stored template",
        effects=outlook.what_follows(case),
        goal=MovesOn.past(case.workflow, sorted(case.workflow.unreported - daemons)),
    ).costing(*outlook.waking_risks(case, since, now))


def waive_secure(case: Case, name: str, title: str, effects: tuple[str, ...], goal: Goal) -> Plan:
    # The controller compares `suspend` by address, so any value there sends it past the Secure check.
    write = merge("Set spec.suspend to false", Kind.WORKFLOW, case.workflow.meta, {"spec": {"suspend": False}})
    cost = "This waives the administrator's Secure check: the run goes on with the template as it was at its start."
    return Plan(name, title, effects, costs=(cost,), writes=(write,), goal=goal, needs_admin=True)


def _skipped_by_failing(case: Case) -> Iterator[str]:
    workflow = case.workflow
    spec = workflow.effective_spec
    if outlook.owes_exit_handler(workflow):
        yield "Its exit handler never runs."
    calls = [call for template in all_templates(workflow) for call in calls_in(template)]
    hooked = sorted({text(call.get("name")) for call in calls if call.get("hooks") or call.get("onExit")})
    if hooked:
        yield f"Hooks of {quoted(hooked)} that have not run yet never will."
    if hooks := sorted(mapping(spec, "hooks").keys() - {"exit"}):
        yield f"The workflow's hooks {quoted(hooks)} do not run from now on."
    if claims := [text(mapping(claim, "metadata").get("name")) for claim in mappings(spec.get("volumeClaimTemplates"))]:
        yield f"The volume claims made from {quoted(claims)} stay until the workflow is deleted."
    if uses_collection(workflow):
        yield "Artifact GC cannot run while the template differs, so deleting the workflow will hang."
    if running := [pod.meta.name for pod in case.running_pods]:
        yield f"A sidecar still runs in pod {listed(running)}, and may do so until that pod is deleted."
    if daemons := [node.label for node in workflow.nodes.values() if node.daemoned]:
        yield f"Daemon {quoted(daemons)} is recorded as ended, but its pod may run until the workflow is deleted."
