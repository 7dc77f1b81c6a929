"""Resubmit: a new run of the same spec, from the beginning."""

import hashlib
from collections.abc import Iterator
from datetime import datetime

import msgspec

from reconciler.argo import Case, Json, Kind, Workflow, hold_of, keys, mapping, scheduled_time_of, text
from reconciler.plans import SOURCE, Plan, Starts, create, patched, timestamp
from reconciler.plans.changes.draft import STORED_SPEC, Draft
from reconciler.plans.changes.latest import require_templates
from reconciler.plans.changes.rerun import NO_CHANGES, Changes, change_for_resubmission
from reconciler.plans.steps.holding import lifting
from reconciler.utils import listed

NAME = "resubmit"
REPEATS_WORK = "Steps that succeeded run again, so whatever they did is done twice."
ONLY_MASKED = "Its values were masked before it was stored, so it cannot be run again; submit it from its source."
_ARGO = "workflows.argoproj.io/"
RESUBMITTED_FROM = f"{_ARGO}resubmitted-from-workflow"
_NOT_COPIED = (*keys.CREATORS, f"{_ARGO}action", keys.PHASE, keys.COMPLETED, keys.ARCHIVING)
# As Kubernetes completes a generateName.
_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
_SUFFIX = 5
_LONGEST_PREFIX = 58


def why_no_resubmit(workflow: Workflow) -> str:
    if workflow.problem:
        return "It cannot be read; look at it with kubectl."
    if workflow.is_archived and workflow.status.is_masked:
        return ONLY_MASKED
    return "" if workflow.spec else "Its spec is not on record; submit it from its source."


def resubmit(case: Case, now: datetime, changes: Changes = NO_CHANGES) -> Plan:
    workflow = case.workflow
    require_templates(case)
    draft = Draft(case, without_hold(workflow, msgspec.json.decode(workflow.raw)))
    change_for_resubmission(draft, changes)
    metadata = mapping(draft.document, "metadata")
    prefix = text(metadata.get("generateName")) or f"{workflow.name}-"
    name = generated_name(prefix, workflow.meta.uid, now)
    labels = dict.fromkeys(_NOT_COPIED) | {RESUBMITTED_FROM: workflow.name}
    metadata = patched(metadata, {"generateName": prefix, "labels": labels})
    body = new_workflow(workflow, name, metadata, unstopped(draft.document["spec"]))
    if STORED_SPEC in draft.status:
        draft.status[STORED_SPEC] = unstopped(draft.status[STORED_SPEC])
    body |= {"status": draft.status} if draft.status else {}
    plan = Plan(
        NAME,
        "Resubmit",
        effects=tuple(_effects(workflow, prefix[:_LONGEST_PREFIX], STORED_SPEC in draft.status)),
        costs=tuple(_costs(case)),
        cautions=tuple(cautions(case)),
        writes=(create("Create a workflow; the end of its name is drawn anew after the preview", Kind.WORKFLOW, body),),
        goal=Starts(name, workflow.meta.uid),
    )
    return draft.described_in(plan)


def without_hold(workflow: Workflow, document: Json) -> Json:
    """Nothing would lift Refloat's suspension from a copy."""
    return patched(document, lifting(hold)) if (hold := hold_of(workflow)) else document


def generated_name(prefix: str, source: str, now: datetime) -> str:
    """Not left to the server, so that after a lost answer there is a name to look for."""
    digest = hashlib.sha256(f"{source} {now.isoformat()}".encode()).digest()
    return prefix[:_LONGEST_PREFIX] + "".join(_LETTERS[byte % len(_LETTERS)] for byte in digest[:_SUFFIX])


def new_workflow(source: Workflow, name: str, metadata: Json, spec: Json) -> Json:
    """Of the metadata, only what a client sets."""
    wanted = ["generateName", "labels", "annotations", *(["ownerReferences"] if _keeps_owners(source) else [])]
    own = {"name": name, "namespace": source.namespace, "annotations": {SOURCE: source.meta.uid}}
    metadata = patched({key: metadata[key] for key in wanted if metadata.get(key)}, own)
    if "labels" in metadata:
        metadata["labels"] = patched(metadata["labels"], dict.fromkeys([keys.KUBEFLOW_PERSISTED, keys.KUBEFLOW_RUN]))
    return {"apiVersion": Kind.WORKFLOW.api_version, "kind": Kind.WORKFLOW.value, "metadata": metadata, "spec": spec}


def unstopped(spec: Json) -> Json:
    """A deadline of 0 is how old clients terminated a run."""
    deadline = {"activeDeadlineSeconds": None} if spec.get("activeDeadlineSeconds") == 0 else {}
    return patched(spec, {"shutdown": None} | deadline)


def lost_owners(workflow: Workflow) -> Iterator[str]:
    if (owners := workflow.meta.owner_references) and not _keeps_owners(workflow):
        yield f"The new run does not belong to {listed(f'{owner.kind} {owner.name}' for owner in owners)}."


def cautions(case: Case) -> Iterator[str]:
    hold = hold_of(case.workflow)
    if (hold.suspend if hold else case.workflow.spec.get("suspend")) is True:
        yield "The run was suspended, so it starts suspended; resume it afterwards."
    if case.fleet.has_later_run(case.workflow):
        yield f"CronWorkflow {case.workflow.cron} has started a later run, whose work this one may undo."


def _keeps_owners(source: Workflow) -> bool:
    """A deleted run's owner may have gone too, and Kubernetes would then delete the new run at once."""
    return not (source.is_archived or source.is_deleting)


def _effects(workflow: Workflow, prefix: str, keeps_template: bool) -> Iterator[str]:
    yield f"A new run, named {prefix} and {_SUFFIX} more characters, starts from the beginning."
    yield "This run stays as it is."
    if keys.KUBEFLOW_RUN in workflow.meta.labels:
        yield "Kubeflow Pipelines does not list the new run."
    if template := text(mapping(workflow.spec, "workflowTemplateRef").get("name")):
        yield f"It follows template {template} as that {'was for this run' if keeps_template else 'is now'}."
    if workflow.cron:
        tick = scheduled_time_of(workflow)
        yield from [f"It keeps this run's scheduled time, {timestamp(tick)}."] if tick else ()
        yield f"It starts whatever the concurrencyPolicy of CronWorkflow {workflow.cron} says, even beside another run."
    yield from lost_owners(workflow)


def _costs(case: Case) -> Iterator[str]:
    workflow = case.workflow
    if workflow.is_terminal and any(pod.at_work for pod in case.step_pods.values() if not pod.has_ended):
        yield "A container of this run still runs, and no lock keeps the new run from working beside it."
    if not workflow.is_terminal and not workflow.is_archived:
        yield "This run has not ended, so both will do the same work."
    elif not workflow.nodes_known or any(
        node.phase == "Succeeded" and (node.name == workflow.name or ".onExit" not in node.name)
        for node in workflow.nodes.values()
    ):
        yield REPEATS_WORK
