"""Ending nodes, and whole runs, that Argo will not look at again."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from reconciler.argo import (
    BAD,
    TERMINAL,
    Case,
    Json,
    Kind,
    Node,
    Workflow,
    call_name,
    calls_of,
    is_loop,
    keys,
    latest,
    mapping,
    mappings,
    members_of,
    missing_outputs,
    outcome_of,
    recorded_outputs,
)
from reconciler.plans import Completes, NodesClose, Plan, amend, merge, nodes_patch, outlook, timestamp
from reconciler.utils import count, quoted

_CUT_SHORT = "the workflow ended before this did"
_LISTED = 20
_EXECUTOR_FAILED = 64  # the exit code of a member that Argo could not start


@dataclass(frozen=True)
class _Ending:
    phase: str
    at: datetime | None = None
    message: str = ""
    outputs: Json | None = None
    doubt: str = ""  # what a person must accept for this ending


def close_nodes(case: Case, nodes: list[Node], now: datetime) -> Plan:
    workflow = case.workflow
    endings = _endings(case, nodes)
    changes = {node.id: _fields(node, endings[node.id], workflow.status.finished_at or now) for node in nodes}
    doubts = defaultdict(list)
    for node in nodes:
        if doubt := endings[node.id].doubt:
            doubts[doubt].append(node.label)
    effects = [f'"{node.label}" becomes {endings[node.id].phase}.' for node in nodes[:_LISTED]]
    if len(nodes) > _LISTED:
        effects.append(f"So do {len(nodes) - _LISTED:,} more, each by its own ending.")
    effects.append("Nothing starts, and the workflow's own result stays as it is.")
    patch: Json = {"status": nodes_patch(workflow, changes)}
    description = f"Set the phase and end time of {count(len(nodes), 'node')}"
    is_archived_again = not workflow.is_archived and workflow.meta.labels.get(keys.ARCHIVING) == "Archived"
    if is_archived_again:
        patch["metadata"] = {"labels": {keys.ARCHIVING: "Pending"}}
        effects.append("Argo then archives the run again, so that its own archive is fixed too.")
    if workflow.is_archived:
        effects.append("Only Refloat's copy changes. The audit record keeps the original.")
        write = amend(description, workflow, patch)
    else:
        write = merge(description, Kind.WORKFLOW, workflow.meta, patch)
    return Plan(
        "close-nodes",
        "Close the open node" if len(nodes) == 1 else "Close the open nodes",
        effects=tuple(effects),
        costs=tuple(doubt.format(steps=quoted(dict.fromkeys(labels))) for doubt, labels in doubts.items()),
        writes=(write,),
        goal=NodesClose(tuple(changes), is_archived_again),
    )


def finalize(case: Case, now: datetime) -> Plan:
    """Complete a run from outside, keeping the phase that Argo gave it."""
    workflow = case.workflow
    patch = completion(workflow, workflow.status.phase, workflow.status.finished_at or now)
    return Plan(
        "finalize",
        "Finalize it from outside",
        effects=(f"The run stays {workflow.status.phase}, and `argo wait` returns.", *outlook.clean_up(case)),
        costs=(
            "Argo's own last steps are skipped: the run is not written to Argo's archive, and its pods, task results, "
            "volume claims and disruption budget may stay until the workflow is deleted.",
        ),
        writes=(merge("Set finishedAt and label it completed", Kind.WORKFLOW, workflow.meta, patch),),
        goal=Completes(),
        needs_admin=True,
    )


def completion(workflow: Workflow, phase: str, at: datetime) -> Json:
    """One patch: a TTL counts from finishedAt, so the label without it would have the run deleted at once."""
    others = [condition for condition in workflow.status.conditions if condition.type != "Completed"]
    conditions = [{"type": e.type, "status": e.status} | ({"message": e.message} if e.message else {}) for e in others]
    return {
        "metadata": {"labels": {keys.COMPLETED: "true", keys.PHASE: phase}},
        "status": {"finishedAt": timestamp(at), "conditions": [*conditions, {"type": "Completed", "status": "True"}]},
    }


def cut_short(case: Case, now: datetime) -> dict[str, Json]:
    """The fields that close every open node of a run that is ended from outside."""
    nodes = list(case.workflow.live_nodes)
    endings = _endings(case, nodes)
    return {node.id: _fields(node, endings[node.id], now) for node in nodes}


def _fields(node: Node, ending: _Ending, fallback: datetime) -> Json:
    at = latest(ending.at or fallback, node.started_at) or fallback
    fields: Json = {"phase": ending.phase, "finishedAt": timestamp(at), "message": ending.message or None}
    if ending.outputs:
        fields["outputs"] = ending.outputs
    if not node.task_result_synced:
        fields["taskResultSynced"] = True
    if node.daemoned:
        fields["daemoned"] = None
    return fields


def _endings(case: Case, nodes: list[Node]) -> dict[str, _Ending]:
    endings = {node.id: _Ending(node.phase, node.finished_at) for node in case.workflow.nodes.values()}
    inside = defaultdict(list)
    for node in case.workflow.nodes.values():
        inside[node.boundary_id].append(node)
    # A member's name extends its group's, so the longest names first is children first.
    for node in sorted(nodes, key=lambda node: -len(node.name)):
        if node.type == "Pod":
            endings[node.id] = _pod_ending(case, node)
        elif node.type == "Container":
            endings[node.id] = _container_ending(case, node)
        elif node.is_group:
            members = inside[node.id] if node.type in ("Steps", "DAG") else members_of(case.workflow, node)
            endings[node.id] = _group_ending(case.workflow, node, members, endings)
        else:
            endings[node.id] = _Ending("Failed", message=_CUT_SHORT)
    return endings


def _pod_ending(case: Case, node: Node) -> _Ending:
    pod = case.step_pods.get(node.id)
    if (pod and not pod.has_ended) or (not pod and node.awaited_lock):
        return _Ending("Failed", message=_CUT_SHORT, doubt="{steps} had not ended. It is recorded as Failed.")
    if pod is None:
        gone = "is gone" if case.knows(Kind.POD) else "was not seen"
        doubt = f"The pod of {{steps}} {gone}, so how it ended is unknown. It is recorded as Error."
        return _Ending("Error", message="pod deleted", doubt=doubt)
    main = pod.container("main")
    exit_code = {"exitCode": str(main.exit_code)} if main and main.exit_code is not None else {}
    outputs = recorded_outputs(case, node) | exit_code
    if (outcome := outcome_of(case.workflow, node, pod)) != "Succeeded":
        return _Ending(outcome, pod.ended_at, pod.ending, outputs)
    if missing_outputs(case, node):
        doubt = "{steps} succeeded, but its outputs are lost. It is recorded as Error, so that a retry runs it again."
        return _Ending("Error", pod.ended_at, "succeeded, but its outputs were lost", outputs, doubt)
    return _Ending("Succeeded", pod.ended_at, outputs=outputs)


def _container_ending(case: Case, node: Node) -> _Ending:
    pod = case.step_pods.get(node.boundary_id)
    container = pod.container(node.name.rpartition(".")[2]) if pod else None
    if container is None or container.exit_code is None:
        doubt = "" if pod else "The pod of container {steps} is gone. It is recorded as Error."
        return _Ending("Error", message=_CUT_SHORT, doubt=doubt)
    if container.exit_code:
        phase = "Error" if container.exit_code == _EXECUTOR_FAILED else "Failed"
        return _Ending(phase, container.finished_at, container.ending)
    return _Ending("Succeeded", container.finished_at)


def _group_ending(workflow: Workflow, group: Node, members: list[Node], endings: Mapping[str, _Ending]) -> _Ending:
    at = latest(*(endings[member.id].at for member in members))
    if group.type == "Retry" and members:
        last = endings[members[-1].id]
        return _Ending(
            last.phase if last.phase in TERMINAL else "Error", at, last.message, last.outputs or members[-1].outputs
        )
    retries = {member.name for member in members if member.type == "Retry"}
    deciding = [member for member in members if member.name.rpartition("(")[0] not in retries]
    if failed := next((member for member in deciding if endings[member.id].phase in BAD), None):
        return _Ending("Failed", at, f"child '{failed.id}' failed")
    # A retry skips whatever is Succeeded, so that is written only where nothing can be missing.
    if members and _has_run_in_full(workflow, group, members):
        return _Ending("Succeeded", at)
    return _Ending("Error", at, _CUT_SHORT)


def _has_run_in_full(workflow: Workflow, group: Node, members: list[Node]) -> bool:
    holder = group if group.type in ("Steps", "DAG") else workflow.nodes.get(group.boundary_id)
    if holder is None:
        return False
    known = calls_of(workflow, holder)
    if group.type == "StepGroup":
        calls = known.rows.get(group.name.removeprefix(holder.name), [])
    elif group.type == "TaskGroup":
        calls = mappings([known.by_name.get(call_name(group))])
    else:
        calls = [] if mapping(known.template, "outputs") else list(known.by_name.values())
    may_hold_back_items = "parallelism" in known.template or "parallelism" in workflow.effective_spec
    started = {call_name(member) for member in members}
    return bool(calls) and all(
        str(call.get("name")) in started and not (is_loop(call) and may_hold_back_items) for call in calls
    )
