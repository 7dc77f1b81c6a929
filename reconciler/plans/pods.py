"""Removing pods that will not end by themselves, and getting back those that are missing."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

import msgspec

from reconciler.argo import keys
from reconciler.argo.case import Case
from reconciler.argo.kinds import Kind
from reconciler.argo.nodes import Node
from reconciler.argo.pods import Pod
from reconciler.phrases import count, listed
from reconciler.plans import nudging, outlook, writes
from reconciler.plans.goals import Goal
from reconciler.plans.plan import Plan, advice

STATUS_FINALIZER = "workflows.argoproj.io/status"
_SEEN_BY_THEN = 2.0  # seconds; were the deletion seen before the label, Argo would run the step again


class PodsGo(Goal, frozen=True):
    pods: tuple[str, ...]  # UIDs
    nodes: tuple[str, ...]  # those that must end with their pods

    def describe(self) -> str:
        return "the pod is gone, and Argo takes note"

    def holds_for(self, case: Case) -> bool:
        remains = not {pod.meta.uid for pod in case.pods}.isdisjoint(self.pods)
        is_live = not {node.id for node in case.workflow.live_nodes}.isdisjoint(self.nodes)
        return case.knows(Kind.POD) and not remains and not is_live


class PodsAreDeleted(Goal, frozen=True):
    pods: tuple[str, ...]  # UIDs

    def describe(self) -> str:
        return "the pod is gone, or marked for deletion"

    def holds_for(self, case: Case) -> bool:
        kept = {pod.meta.uid for pod in case.pods if not pod.meta.deletion_timestamp}
        return case.knows(Kind.POD) and kept.isdisjoint(self.pods)


class PodsAreReleased(Goal, frozen=True):
    pods: tuple[str, ...]  # UIDs

    def describe(self) -> str:
        return "the pod's finalizer is gone"

    def is_met(self, case: Case | None) -> bool:
        """That the workflow is gone proves nothing here: it was gone before."""
        if case is None:
            return True
        held = {pod.meta.uid for pod in case.pods if STATUS_FINALIZER in pod.meta.finalizers}
        return case.knows(Kind.POD) and held.isdisjoint(self.pods)


class PodsReturn(Goal, frozen=True):
    nodes: tuple[str, ...]

    def describe(self) -> str:
        return "Argo creates the pod, or ends the step"

    def holds_for(self, case: Case) -> bool:
        return {node.id for node in case.workflow.live_nodes if node.id not in case.step_pods}.isdisjoint(self.nodes)


def force_delete(case: Case, pods: Sequence[Pod], cost: str, since: datetime, now: datetime) -> Plan:
    """End the steps of these pods as failed. `cost` is what that loses in the caller's situation."""
    name, title = "force-delete-pod", f"Give up the step, and force-delete {_the(pods)}"
    if not case.knows(Kind.TASK_RESULT):
        return advice(name, title, cost, *_by_hand(case, pods))
    workflow = case.workflow
    started = tuple(pod.node_id for pod in pods if pod.node_id in case.task_results)
    failed = [msgspec.structs.replace(workflow.nodes[key], phase="Error") for key in started if key in workflow.nodes]
    again = ("A step that has no task result may be started again in a new pod.",) if len(started) < len(pods) else ()
    held = sorted({finalizer for pod in pods for finalizer in pod.meta.finalizers})
    return Plan(
        name,
        title,
        effects=(
            'Argo records the step as Error, with "pod deleted".',
            *outlook.what_starts(workflow, failed),
            *outlook.clean_up(case),
        ),
        costs=(cost, "The pod's logs go with it.", *again, *outlook.waking_risks(case, since, now)),
        losses=_names(pods),
        cautions=(f"The pod stays until it is released by {listed(held)}.",) if held else (),
        writes=(
            *_settle(case, pods),
            *(writes.force_delete("Delete it with no grace period", Kind.POD, pod.meta) for pod in pods),
        ),
        goal=PodsGo(_uids(pods), started),
    )


def delete_leftovers(case: Case, pods: Sequence[Pod]) -> Plan:
    """For pods whose steps have ended, so that Argo starts nothing in their place."""
    is_open = not case.workflow.is_completed
    ending = ("Argo can then finish the run.", *outlook.clean_up(case)) if is_open else ("The run's result stays.",)
    return Plan(
        "delete-pod",
        f"Delete {_the(pods)}",
        effects=("Kubernetes signals the containers, and kills them after the pod's grace period.", *ending),
        costs=("Whatever still runs in the pod is killed, and its logs and unsaved outputs are lost.",),
        losses=_names(pods),
        writes=(*_settle(case, pods), *(writes.delete("Delete the pod", Kind.POD, pod.meta) for pod in pods)),
        goal=PodsAreDeleted(_uids(pods)),
    )


def release(case: Case, pods: Sequence[Pod]) -> Plan:
    unread = "The workflow still exists, and Argo can no longer read from the pod how it ended."
    return Plan(
        "release-pod",
        f"Remove Argo's finalizer from {_the(pods)}",
        effects=("The deletion that was already asked for goes ahead. Other finalizers stay.",),
        costs=() if case.workflow.is_gone else (unread,),
        writes=tuple(writes.drop_finalizer(Kind.POD, pod.meta, STATUS_FINALIZER) for pod in pods),
        goal=PodsAreReleased(_uids(pods)),
    )


def ask_for_pods(case: Case, nodes: Sequence[Node], since: datetime, now: datetime) -> Plan:
    nudge = replace(nudging.nudge(case), goal=PodsReturn(tuple(node.id for node in nodes)))
    return nudge.costing(*outlook.waking_risks(case, since, now))


def _settle(case: Case, pods: Sequence[Pod]) -> Iterator[writes.Write]:
    results = [each for pod in pods if (each := case.task_results.get(pod.node_id)) and each.label != "true"]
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
