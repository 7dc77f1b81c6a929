"""Removing pods that will not end by themselves, and getting back those that are missing."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

import msgspec

from reconciler.argo import Case, Kind, Node, Pod, keys, outcome_of
from reconciler.plans import Plan, advice, outlook, writes
from reconciler.plans.pod_goals import (
    PodsAreDeleted,
    PodsAreReleased,
    PodsAreReplaced,
    PodsGo,
    PodsReturn,
    StepsAreRecorded,
)
from reconciler.plans.remedies import nudging
from reconciler.utils import count, listed, quoted

DELETE_LEFTOVERS = "delete-pod"
RELEASE = "release-pod"
_SEEN_BY_THEN = 2.0  # seconds; were the deletion seen before the label, Argo would run the step again
_LISTED = 5
_LAST_GRACE_SECONDS = 10  # for containers that have had their signal, and their own grace period, already


def force_delete(case: Case, pods: Sequence[Pod], cost: str, since: datetime, now: datetime) -> Plan:
    """End the steps of these pods as failed. `cost` is what that loses in the caller's situation."""
    name = "force-delete-pod"
    title = f"Give up the step, and force-delete {_the(pods)}"
    if not case.knows(Kind.TASK_RESULT):
        return advice(name, title, cost, *_by_hand(case, pods))
    workflow = case.workflow
    nodes = [
        node for pod in pods if (node := workflow.nodes.get(pod.node_id)) and node.is_live and not workflow.is_over
    ]
    # Argo gives a Pending step a new pod, and 4.1 does so too for one that has no closed task result.
    started = [node for node in nodes if node.phase == "Running" and node.id in case.task_results]
    failed = [msgspec.structs.replace(node, phase="Error") for node in started]
    may_restart = len(started) < len(nodes) or not workflow.nodes_known
    again = ("A step that had not begun to report may be started again in a new pod.",) if may_restart else ()
    held = sorted({finalizer for pod in pods for finalizer in pod.meta.finalizers})
    return Plan(
        name,
        title,
        effects=(
            *(
                [f'Argo records {quoted(node.label for node in started)} as Error, with "pod deleted".']
                if started
                else []
            ),
            *_afterwards(case, failed),
        ),
        costs=(cost, "The pod's logs go with it.", *again, *outlook.waking_risks(case, since, now)),
        losses=_names(pods),
        cautions=(f"The pod stays until it is released by {listed(held)}.",) if held else (),
        writes=(
            *_settle(case, pods),
            *(writes.delete("Delete it with no grace period", Kind.POD, pod.meta, grace_seconds=0) for pod in pods),
        ),
        goal=PodsGo(_uids(pods), tuple(node.id for node in started), tuple(node.id for node in nodes)),
    )


def delete_leftovers(case: Case, pods: Sequence[Pod]) -> Plan:
    """For pods whose steps have ended, so that Argo starts nothing in their place."""
    deletions = (
        writes.delete(
            "Delete the pod", Kind.POD, pod.meta, grace_seconds=min(pod.grace_seconds, _LAST_GRACE_SECONDS) or 1
        )
        for pod in pods
    )
    is_open = not case.workflow.is_completed
    ending = ("Argo can then finish the run.", *outlook.clean_up(case)) if is_open else ("The run's result stays.",)
    return Plan(
        DELETE_LEFTOVERS,
        f"Delete {_the(pods)}",
        effects=(f"Kubernetes signals the containers, and kills them within {_LAST_GRACE_SECONDS} s.", *ending),
        costs=("Whatever still runs in the pod is killed, and its logs and unsaved outputs are lost.",),
        losses=_names(pods),
        writes=(*_settle(case, pods), *deletions),
        goal=PodsAreDeleted(_uids(pods)),
    )


def recreate(case: Case, pods: Sequence[Pod], cost: str, since: datetime, now: datetime) -> Plan:
    """For steps that are Pending. With a grace period, Argo would see the pod fail, and fail the step."""
    deletions = (writes.delete("Delete it with no grace period", Kind.POD, pod.meta, grace_seconds=0) for pod in pods)
    held = sorted({finalizer for pod in pods for finalizer in pod.meta.finalizers})
    return Plan(
        "recreate-pod",
        "Start the step again in a new pod",
        effects=("The pod is deleted, and Argo creates a new one for the same step.",),
        costs=(cost, *outlook.waking_risks(case, since, now)),
        losses=_names(pods),
        cautions=(f"The pod stays until it is released by {listed(held)}.",) if held else (),
        # The controller hears nothing of a pod that is labelled completed.
        writes=(*deletions, *nudging.nudge(case).writes),
        goal=PodsAreReplaced(_uids(pods), tuple(pod.node_id for pod in pods)),
    )


def kill_sidecars(case: Case, pods: Sequence[Pod], since: datetime, now: datetime) -> Plan:
    """Argo would call a pod that is simply deleted an Error, so a finalizer keeps it until Argo has read its ending."""
    workflow = case.workflow
    nodes = [(workflow.nodes[pod.node_id], pod) for pod in pods]
    ended = [msgspec.structs.replace(node, phase=outcome_of(workflow, node, _killed(pod))) for node, pod in nodes]
    return Plan(
        "kill-sidecar",
        "Have Kubernetes kill the sidecar",
        effects=(
            "The pod is deleted, and held by a finalizer until its result is recorded. Refloat then releases it.",
            *(f'"{node.label}" becomes {node.phase}.' for node in ended[:_LISTED]),
            *_afterwards(case, ended),
        ),
        costs=("The sidecar is killed, and the pod's logs go with it.", *outlook.waking_risks(case, since, now)),
        losses=_names(pods),
        writes=tuple(write for pod in pods for write in _delete_and_keep(pod)),
        # Argo records nothing of a run that is over. The repair of its open nodes follows instead.
        goal=PodsAreDeleted(_uids(pods)) if workflow.is_over else StepsAreRecorded(tuple(pod.node_id for pod in pods)),
    )


def release(case: Case, pods: Sequence[Pod]) -> Plan:
    needless = (keys.KEEP_RESULT, *([keys.STATUS_FINALIZER] if case.workflow.is_gone or case.workflow.is_over else []))
    held = [(pod, [name for name in pod.meta.finalizers if name in needless]) for pod in pods]
    is_unread = not case.workflow.is_gone and any(keys.STATUS_FINALIZER in names for _, names in held)
    return Plan(
        RELEASE,
        f"Remove the finalizer from {_the(pods)}",
        effects=("The deletion that was already asked for goes ahead. Other finalizers stay.",),
        costs=("The workflow still exists, and Argo can no longer read from the pod how it ended.",)
        if is_unread
        else (),
        writes=tuple(writes.drop_finalizer(Kind.POD, pod.meta, *names) for pod, names in held),
        goal=PodsAreReleased(_uids(pods), needless),
    )


def ask_for_pods(case: Case, nodes: Sequence[Node], since: datetime, now: datetime) -> Plan:
    nudge = replace(nudging.nudge(case), goal=PodsReturn(tuple(node.id for node in nodes)))
    return nudge.costing(*outlook.waking_risks(case, since, now))


def _afterwards(case: Case, ended: list[Node]) -> tuple[str, ...]:
    return ("The run's result stays.",) if case.workflow.is_over else outlook.what_follows(case, ended)


def _killed(pod: Pod) -> Pod:
    containers = tuple(
        msgspec.structs.replace(container, state="terminated", exit_code=137)
        if container.state == "running"
        else container
        for container in pod.containers
    )
    return msgspec.structs.replace(pod, phase="Failed", containers=containers)


def _delete_and_keep(pod: Pod) -> Iterator[writes.Write]:
    patch = {"metadata": {"finalizers": list(dict.fromkeys([*pod.meta.finalizers, keys.KEEP_RESULT]))}}
    yield writes.merge(f"Add the finalizer {keys.KEEP_RESULT}", Kind.POD, pod.meta, patch)
    deletion = writes.delete("Delete the pod", Kind.POD, pod.meta, grace_seconds=1)
    # The write before has just checked the version, and changed it.
    yield replace(deletion, body=deletion.body | {"preconditions": {"uid": pod.meta.uid}})


def _settle(case: Case, pods: Sequence[Pod]) -> Iterator[writes.Write]:
    results = [result for pod in pods if (result := case.task_results.get(pod.node_id)) and result.label != "true"]
    patch = {"metadata": {"labels": {keys.REPORTED: "true"}}}
    for result in results:
        pause = _SEEN_BY_THEN if result is results[-1] else 0
        yield writes.merge(f"Label it {keys.REPORTED}=true", Kind.TASK_RESULT, result.meta, patch, pause)


def _by_hand(case: Case, pods: Sequence[Pod]) -> Iterator[str]:
    kubectl = ["kubectl", "-n", case.workflow.namespace]
    label = [*kubectl, "label", "--overwrite", Kind.TASK_RESULT.plural, *(pod.node_id for pod in pods)]
    yield f"First, or Argo runs the step again: `{shlex.join([*label, f'{keys.REPORTED}=true'])}`"
    yield f"Then: `{shlex.join([*kubectl, 'delete', 'pod', *_names(pods), '--force', '--grace-period=0'])}`"


def _the(pods: Sequence[Pod]) -> str:
    return "the pod" if len(pods) == 1 else count(len(pods), "pod")


def _names(pods: Sequence[Pod]) -> tuple[str, ...]:
    return tuple(sorted(pod.meta.name for pod in pods))


def _uids(pods: Sequence[Pod]) -> tuple[str, ...]:
    return tuple(pod.meta.uid for pod in pods)
