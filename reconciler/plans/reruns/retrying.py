"""Retry: the same run again from where it failed, in place, or made anew from its archived copy."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

import msgspec

from reconciler.argo import Case, Json, Kind, Node, Workflow, keys, mapping, mappings, pack, unpack
from reconciler.plans import (
    NODE_FORMS,
    NoPlanError,
    Plan,
    RunsAgain,
    Starts,
    Write,
    create,
    delete,
    difference,
    merge,
    patched,
    timestamp,
)
from reconciler.plans.changes.draft import Draft
from reconciler.plans.changes.latest import require_templates
from reconciler.plans.changes.rerun import NO_CHANGES, Changes, change_for_retry
from reconciler.plans.reruns import resubmission, retry_outlook
from reconciler.plans.reruns.resubmission import ONLY_MASKED, new_workflow, unstopped, without_hold
from reconciler.plans.reruns.rewinding import Rewind, rewind
from reconciler.utils import count, listed, quoted

NAME = "retry"
LARGEST_OBJECT = 1024 * 1024  # Argo's own limit
_COMPRESSED_FROM = LARGEST_OBJECT // 2


def why_no_retry(workflow: Workflow, from_a_step: bool = False) -> str:
    """What can be told without the pods."""
    if workflow.problem:
        return "It cannot be read; look at it with kubectl."
    if workflow.is_archived and workflow.status.is_masked:
        return ONLY_MASKED
    if not workflow.is_terminal:
        return "It was not seen to end; resubmit it." if workflow.is_archived else "It has not ended; wait, or stop it."
    if workflow.is_deleting and not workflow.is_archived:
        return "It is being deleted; retry it from the archive once it has gone."
    if not workflow.is_completed and not workflow.is_archived:
        return "Argo has not marked it as completed; wait, or repair it."
    if workflow.is_offloaded or not workflow.nodes_known:
        return "Its nodes are offloaded to Argo's database; use `argo retry` through Argo Server, or resubmit it."
    if workflow.status.phase == "Succeeded" and not from_a_step:
        return "It succeeded; choose a step to run again from, or resubmit it."
    return ""


def retry(case: Case, step: str, now: datetime, changes: Changes = NO_CHANGES) -> Plan:
    workflow = case.workflow
    if reason := why_no_retry(workflow, bool(step)):
        raise NoPlanError(reason)
    require_templates(case)
    chosen = _step_named(workflow, step) if step else None
    undone = rewind(workflow, chosen)
    if reason := _obstacle(case, undone):
        raise NoPlanError(reason)
    before = msgspec.json.decode(workflow.raw)
    draft = Draft(case, _rewound(workflow, msgspec.json.decode(workflow.raw), undone, now))
    change_for_retry(draft, changes, undone.dropped, chosen)
    after = draft.document
    plan = Plan(
        NAME,
        f'Retry from "{chosen.label}"' if chosen else "Retry",
        effects=tuple(retry_outlook.effects(case, undone, changes.latest_template)),
        costs=tuple(retry_outlook.costs(case, undone)),
        losses=tuple(retry_outlook.losses(case, undone)),
        cautions=tuple(retry_outlook.cautions(case, undone, changes.latest_template)),
        params={"step": chosen.id if chosen else ""},
        again=tuple(sorted(undone.dropped)),
    )
    plan = draft.described_in(plan)
    plan = replace(plan, is_ordinary=not plan.needs_admin and resubmission.REPEATS_WORK not in plan.costs)
    if workflow.is_archived:
        body = new_workflow(workflow, workflow.name, after["metadata"], after["spec"]) | {"status": after["status"]}
        if len(msgspec.json.encode(body)) > LARGEST_OBJECT:
            raise NoPlanError("Even compressed it is over 1 MiB, which the cluster cannot hold; resubmit it.")
        write = create("Create the workflow again, with the steps that are kept", Kind.WORKFLOW, body)
        return replace(plan, writes=(write,), goal=Starts(workflow.name, workflow.meta.uid))
    description = f"Remove {count(len(undone.dropped), 'node')}, and mark the run as not finished"
    restart = merge(description, Kind.WORKFLOW, workflow.meta, difference(before, after))
    # The pods must go first, or Argo would take them for the new ones. So the server is asked before anything is lost.
    rehearsal = replace(restart, description="Check that the last write would be accepted", is_rehearsal=True)
    clearing = list(_clearing(case, undone))
    return replace(
        plan, writes=(rehearsal, *clearing, restart) if clearing else (restart,), goal=RunsAgain.of(workflow)
    )


def _step_named(workflow: Workflow, step: str) -> Node:
    if node := workflow.nodes.get(step) or workflow.nodes_by_name.get(step):
        return node
    found = [node for node in workflow.nodes.values() if node.label == step]
    if not found:
        raise NoPlanError(f"It has no step {step[:200]!r}; give a step's name or node ID, as on its graph.")
    if len(found) > 1:
        names = listed((node.name for node in found), most=5)
        raise NoPlanError(f"{len(found):,} steps are named {step[:200]!r}; give a node ID, or one of {names}.")
    return found[0]


def _obstacle(case: Case, undone: Rewind) -> str:
    if not case.knows(Kind.POD):
        return "Its pods could not be listed, and those that failed must be deleted; ask for the right to list pods."
    if working := [pod.meta.name for pod in case.pods if not pod.has_ended and (pod.node_id or pod.is_gc)]:
        return f"A pod of it is still at work ({listed(working)}); wait for it to end, or delete it."
    if held := [pod.meta for pod in retry_outlook.pods_to_delete(case, undone) if pod.meta.finalizers]:
        return f"Pod {held[0].name} must go, but is held by {quoted(held[0].finalizers)}; remove that finalizer first."
    changed = undone.dropped | undone.reopened
    if stale := [node.label for node in case.workflow.live_nodes if node.id not in changed]:
        return f"{quoted(stale)} would stay recorded as unfinished; repair the run first, with close-nodes."
    if not undone.runs_something:
        failed = [node.label for node in undone.left_failed if not node.is_group]
        example = f", such as {quoted(failed[:1])}" if failed else ""
        return f"No step would run again; choose a step to run again from{example}, or resubmit it."
    return ""


def _clearing(case: Case, undone: Rewind) -> Iterator[Write]:
    """Argo finds each of these by its name, so what the first try left would pass for the second's."""
    for key, result in case.task_results.items():
        if key in undone.dropped or key not in case.workflow.nodes:
            yield delete("Delete the task result", Kind.TASK_RESULT, result.meta)
        elif result.label == "false":
            patch = {"metadata": {"labels": {keys.REPORTED: "true"}}}
            yield merge("Mark the task result as final", Kind.TASK_RESULT, result.meta, patch)
    for pod in retry_outlook.pods_to_delete(case, undone):
        yield delete("Delete the pod", Kind.POD, pod.meta)
    for task in case.gc_tasks:
        yield delete("Delete the artifact GC task", Kind.GC_TASK, task.meta)


def _rewound(workflow: Workflow, document: Json, undone: Rewind, now: datetime) -> Json:
    status = mapping(document, "status")
    conditions = [condition for condition in mappings(status.get("conditions")) if condition.get("type") != "Completed"]
    changes: Json = dict.fromkeys(("phase", "message", "finishedAt", "persistentVolumeClaims", *NODE_FORMS))
    # Argo would wait for ever for an entry that is false, and would not collect the new artifacts.
    changes |= dict.fromkeys(("taskResultsCompletionStatus", "taskResultsCompleted"))
    if workflow.status.gc.strategies_processed or workflow.status.gc.pods_recouped:
        changes["artifactGCStatus"] = None
        conditions = [condition for condition in conditions if condition.get("type") != "ArtifactGCError"]
    changes |= {"startedAt": timestamp(now), "conditions": [*conditions, {"type": "Completed", "status": "False"}]}
    if workflow.status.stored_spec:
        changes["storedWorkflowTemplateSpec"] = {"shutdown": None}
    # Kubeflow's own retry keeps the run's ID too, so that it goes on following the run.
    labels = dict.fromkeys((keys.COMPLETED, keys.ARCHIVING, keys.KUBEFLOW_PERSISTED))
    after = without_hold(workflow, patched(document, {"metadata": {"labels": labels}, "status": changes}))
    after["spec"] = unstopped(mapping(after, "spec"))
    if reported := {
        key: True for key in workflow.status.reported if key in workflow.nodes and key not in undone.dropped
    }:
        after["status"]["taskResultsCompletionStatus"] = reported
    if nodes := _kept_nodes(workflow, status, undone, now):
        encoded = msgspec.json.encode(nodes)
        is_packed = not workflow.status.nodes or len(encoded) + len(msgspec.json.encode(after)) > _COMPRESSED_FROM
        after["status"] |= {"compressedNodes": pack(encoded)} if is_packed else {"nodes": nodes}
    return after


def _kept_nodes(workflow: Workflow, status: Json, undone: Rewind, now: datetime) -> Json:
    packed = workflow.status.compressed_nodes
    stored = mapping(status, "nodes") or (msgspec.json.decode(unpack(packed)) if packed else {})
    kept = {key: node for key, node in workflow.nodes.items() if key not in undone.dropped}
    reopening = {"phase": "Running", "message": None, "finishedAt": None, "startedAt": timestamp(now)}
    nodes = {}
    for key, node in kept.items():
        changes: Json = {
            "children": [child for child in node.children if child in kept] or None,
            "outboundNodes": [node for node in node.outbound_nodes if node in kept] or None,
        }
        if not node.task_result_synced:
            changes["taskResultSynced"] = True
        if key in undone.reopened:
            changes |= reopening | ({"phase": "Skipped"} if node.phase == "Skipped" else {})
        nodes[key] = patched(stored[key], changes)
    return nodes
