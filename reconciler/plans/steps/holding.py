"""The writes by which a step's pod is stopped while Argo is kept from acting on that, and the run let go again.

The pod is hidden from the controller before it is deleted. If Argo saw it end, it would take a clean exit for a success
and cache it, and would queue a kill and a deletion by the pod's name, which the step's next pod has too.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

import msgspec

from reconciler.argo import Case, Hold, Json, Kind, Node, Pod, Workflow, keys
from reconciler.plans import Write, delete, merge, nodes_patch, timestamp

RESTART = "restart-step"
CORRECT_IMAGE = "correct-image"
SKIP = "skip-step"
FAIL = "fail-step"
LONGEST_GRACE_SECONDS = 300
_SEEN_BY_THEN = 2.0  # seconds for the controller's caches to follow a write
_VANISHED = ("pod deleted", "container deleted")
_TOLD_TO_STOP = "143"


def take_hold(workflow: Workflow, action: str, nodes: Sequence[Node], now: datetime) -> Write:
    before = workflow.spec.get("suspend")
    hold = Hold(
        action,
        tuple(node.id for node in nodes),
        now.replace(microsecond=0),
        before if isinstance(before, bool) else None,
    )
    patch = {"metadata": {"annotations": {keys.HOLD: msgspec.json.encode(hold).decode()}}, "spec": {"suspend": True}}
    return merge("Suspend the run, and note that Refloat did", Kind.WORKFLOW, workflow.meta, patch, pause=_SEEN_BY_THEN)


def lifting(hold: Hold) -> Json:
    """Return the patch. A person's own suspension is left as it is now."""
    patch: Json = {"metadata": {"annotations": {keys.HOLD: None}}}
    return patch if hold.suspend else patch | {"spec": {"suspend": hold.suspend}}


def is_hidden(pod: Pod) -> bool:
    return keys.STOPPING in pod.meta.labels


def hide(pod: Pod) -> Write:
    metadata: Json = {"labels": {keys.COMPLETED: "true", keys.STOPPING: "true"}}
    if keys.STATUS_FINALIZER in pod.meta.finalizers:  # the controller would no longer remove it
        metadata["finalizers"] = [name for name in pod.meta.finalizers if name != keys.STATUS_FINALIZER]
    return merge("Hide the pod from Argo", Kind.POD, pod.meta, {"metadata": metadata})


def stop(pod: Pod) -> Write:
    grace = min(pod.grace_seconds, LONGEST_GRACE_SECONDS) or 1  # with 0, nothing would confirm that it has stopped
    return delete("Delete the pod, with its grace period", Kind.POD, pod.meta, grace_seconds=grace)


def pods_of(case: Case, nodes: Sequence[Node]) -> list[Pod]:
    ids = {node.id for node in nodes}
    return [pod for pod in case.pods if pod.node_id in ids]


def is_unfinished(node: Node) -> bool:
    """Whether it is live, or has only lost its pod."""
    return node.is_live or (node.phase == "Error" and node.message in _VANISHED)


def clear_results(case: Case, nodes: Sequence[Node], action: str) -> Iterator[Write]:
    """A stopped pod's task result would pass for the next pod's. That of a failed step is kept, for its log."""
    results = [result for node in nodes if (result := case.task_results.get(node.id))]
    results = [result for result in results if action != FAIL or result.label == "false"]
    for result in results:
        pause = _SEEN_BY_THEN if result is results[-1] else 0
        if action == FAIL:
            patch = {"metadata": {"labels": {keys.REPORTED: "true"}}}
            yield merge("Mark the task result as final", Kind.TASK_RESULT, result.meta, patch, pause)
        else:
            yield delete("Delete the task result", Kind.TASK_RESULT, result.meta, pause)


def finish(
    workflow: Workflow, hold: Hold, fields: Mapping[str, Json], description: str, more: Json | None = None
) -> Write:
    """One patch sets these fields on the nodes and lifts the hold, so that Argo sees both or neither."""
    changes = {member.id: _for_member(new) for key, new in fields.items() for member in _members(workflow, key)} | dict(
        fields
    )
    status = nodes_patch(workflow, changes)
    # Up to 3.6, Argo waits for ever for an entry that is false.
    if reported := {
        key: None if new.get("phase") == "Pending" else True
        for key, new in fields.items()
        if key in workflow.status.reported and new.get("phase") != "Running"
    }:
        status["taskResultsCompletionStatus"] = reported
    patch = _joined(more or {}, lifting(hold) | ({"status": status} if status else {}))
    return merge(description, Kind.WORKFLOW, workflow.meta, patch)


def restarted(now: datetime) -> Json:
    cleared = dict.fromkeys(
        ("message", "finishedAt", "outputs", "hostNodeName", "resourcesDuration", "taskResultSynced")
    )
    return cleared | {"phase": "Pending", "startedAt": timestamp(now), "progress": "0/1"}


def ended(phase: str, message: str, now: datetime) -> Json:
    return {"phase": phase, "message": message, "finishedAt": timestamp(now), "taskResultSynced": None}


def failed(now: datetime) -> Json:
    """Failed and not Error, which the usual retry policy does not cover."""
    return ended("Failed", "Failed through Refloat", now) | {"outputs": {"exitCode": _TOLD_TO_STOP}}


def release(case: Case, hold: Hold, now: datetime) -> tuple[Write, ...]:
    """End a hold whose action cannot go on.

    A pod that is left goes back to Argo, and a step that has lost its pod is seen through.
    """
    workflow = case.workflow
    nodes = [workflow.nodes[key] for key in hold.nodes if key in workflow.nodes]
    pods = pods_of(case, nodes)
    shown = {"metadata": {"labels": {keys.COMPLETED: "false", keys.STOPPING: None}}}
    showing = [
        merge("Show the pod to Argo again", Kind.POD, pod.meta, shown, _SEEN_BY_THEN) for pod in pods if is_hidden(pod)
    ]
    # Once someone has resumed the run, Argo may have built on what the nodes say.
    is_ours = workflow.spec.get("suspend") is True and not workflow.is_terminal and not workflow.is_offloaded
    unfinished = [node for node in nodes if is_ours and case.knows(Kind.POD) and is_unfinished(node)]
    with_pod = {pod.node_id for pod in pods}
    stopped = [node for node in unfinished if node.id not in with_pod]
    running: Json = {"phase": "Running", "message": None, "finishedAt": None}
    fields = {node.id: running for node in unfinished if node.id in with_pod and node.finished_at}
    endings = {FAIL: failed(now), SKIP: ended("Error", "Stopped through Refloat, whose skip was cut short", now)}
    fields |= {node.id: endings.get(hold.action) or restarted(now) for node in stopped}
    return (
        *showing,
        *clear_results(case, stopped, hold.action),
        finish(workflow, hold, fields, "Lift Refloat's suspension"),
    )


def _members(workflow: Workflow, key: str) -> list[Node]:
    """Return the nodes of a container set's containers."""
    name = workflow.nodes[key].name
    return [
        node for node in workflow.nodes.values() if node.type == "Container" and node.name.rpartition(".")[0] == name
    ]


def _for_member(fields: Json) -> Json:
    return {name: fields[name] for name in ("phase", "message", "finishedAt") if name in fields}


def _joined(first: Json, second: Json) -> Json:
    """Unlike applying one patch to the other, this keeps the nulls."""
    shared = {key: _joined(first[key], second[key]) for key in first if isinstance(first[key], dict) and key in second}
    return first | second | shared
