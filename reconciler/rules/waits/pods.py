"""What each pod of a run waits for, from its scheduling to its deletion."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from reconciler.argo import READY, Case, Node, Pod, host_of, keys, latest, set_at
from reconciler.rules import facts
from reconciler.rules.waits import containers, starting
from reconciler.rules.waits.wait import RESYNC, On, Wait
from reconciler.rules.why.sentences import Why
from reconciler.utils import listed

_AFTER_DELETION_IS_DUE = timedelta(minutes=1)  # a deletionTimestamp includes the pod's own grace period
ARGOS_CLEAN_UP = timedelta(minutes=3)
_AFTER_SHUTDOWN = timedelta(minutes=1)
_CLOCK_SKEW = timedelta(seconds=30)


def of_pods(case: Case) -> Iterator[Wait]:
    for key, pod in case.step_pods.items():
        node = case.workflow.nodes.get(key)
        if wait := _of_step(case, node, pod):
            yield replace(wait, node=node, pod=pod)
    for pod in case.gc_pods:
        if not pod.has_ended:
            yield replace(_of_working_pod(case, None, pod), pod=pod)


def _of_step(case: Case, node: Node | None, pod: Pod) -> Wait | None:
    workflow = case.workflow
    is_open = node.is_live if node else not workflow.nodes_known and not workflow.is_terminal
    if node and is_open and not workflow.is_terminal and _is_of_an_earlier_try(node, pod):
        seen = f'Pod {pod.meta.name} is older than step "{node.label}", and is labelled completed.'
        since = facts.since(case, node.started_at)
        return Wait(On.OLD_POD, Why("left by an earlier try"), since, timedelta(minutes=2), seen)
    if pod.has_ended:
        return _unrecorded(case, node, pod) if node and is_open and not workflow.is_terminal else None
    if removal := _of_removal(case, pod):
        return removal
    if not is_open:
        return _leftover(case, pod) if node else None
    wait = _of_working_pod(case, node, pod)
    if node and node.daemoned and wait.on is On.CONTAINER:
        return _leftover(case, pod) if workflow.is_over else None
    if workflow.is_over and wait.on not in (On.CONTAINER, On.OUTPUTS, On.INIT):
        return _leftover(case, pod)
    if node and wait.on is On.CONTAINER and workflow.is_shutting_down(node) and not set_at(workflow, "shutdown"):
        command = facts.command_for(case, "--show-managed-fields")
        return replace(wait, doubt=f"When {workflow.shutdown} was requested was not seen. {command} prints that.")
    return wait


def _of_working_pod(case: Case, node: Node | None, pod: Pod) -> Wait:
    return (
        _of_removal(case, pod)
        or containers.of_death(case, node, pod)
        or starting.of_pod(case, node, pod)
        or containers.of_pod(case, node, pod)
    )


def _is_of_an_earlier_try(node: Node, pod: Pod) -> bool:
    """The controller sees no pod with this label. A pod just ended can have it too, so its age must agree."""
    created = pod.meta.creation_timestamp
    started = node.started_at
    if pod.meta.labels.get(keys.COMPLETED) != "true" or node.phase != "Pending" or not (created and started):
        return False
    return started - created > _CLOCK_SKEW or bool(pod.has_ended and pod.ended_at and pod.ended_at < started)


def _unrecorded(case: Case, node: Node, pod: Pod) -> Wait:
    seen = f'Pod {pod.meta.name} is {pod.phase}, but "{node.label}" is still {node.phase}.'
    # Argo may have been waiting for this step's report until just now.
    since = facts.since(case, _end_of(case, pod), case.reported_at if node.id in case.workflow.unreported else None)
    why = Why("ended, which Argo has yet to record")
    return Wait(On.CONTROLLER, why, since, RESYNC, seen, is_undated=not (pod.ended_at or pod.changed_at))


def _end_of(case: Case, pod: Pod) -> datetime:
    """An evicted pod may have a time only on its init container, which says nothing of when it ended."""
    has_own_end = any(container and container.finished_at for container in (pod.writer, pod.failure))
    return facts.since(case, pod.ended_at, None if has_own_end else pod.changed_at or case.last_step_at)


def _of_removal(case: Case, pod: Pod) -> Wait | None:
    """It is being deleted, or its node has fallen silent."""
    host = host_of(case.fleet, pod.host)
    due = pod.meta.deletion_timestamp
    is_silent = host is not None and host.exists and host.state != READY
    if not due and not is_silent:
        return None
    if due is None and host:
        since = facts.since(case, host.since, pod.meta.creation_timestamp)
        seen = f"Pod {pod.meta.name} is on node {pod.host}, which {host.state}."
        return Wait(On.LOST_NODE, Why(f"on node {pod.host}, which {host.state}"), since, timedelta(), seen, pod.host)
    since = facts.since(case, due)
    state = f"being evicted ({pod.disruption})" if pod.disruption else "being deleted"
    seen = f"Pod {pod.meta.name} is Terminating past its grace period"
    if not pod.host or (host and host.state == READY):
        held = f", and has the finalizer {listed(pod.meta.finalizers)}" if pod.meta.finalizers else ""
        return Wait(On.DELETION, Why(state), since, _AFTER_DELETION_IS_DUE, f"{seen}{held}.", pod.host)
    if host is None:
        doubt = f"Node {pod.host} was not seen. {facts.kubectl(None, 'get', 'node', pod.host)} would settle this."
        return Wait(On.LOST_NODE, Why(state), since, _AFTER_DELETION_IS_DUE, f"{seen}.", pod.host, doubt=doubt)
    why = Why(f"{state} on node {pod.host}, which {host.state}")
    seen = f"{seen}, and node {pod.host} {host.state}."
    if is_silent and host.since and host.since < since:
        seen = f"Pod {pod.meta.name} is Terminating, and node {pod.host} {host.state}."
        return Wait(
            On.LOST_NODE, why, facts.since(case, host.since, pod.meta.creation_timestamp), timedelta(), seen, pod.host
        )
    return Wait(On.LOST_NODE, why, since, _AFTER_DELETION_IS_DUE, seen, pod.host)


def _leftover(case: Case, pod: Pod) -> Wait:
    workflow = case.workflow
    ended_at = latest(
        workflow.status.finished_at or workflow.last_step_at, *(container.started_at for container in pod.containers)
    )
    since = facts.since(case, ended_at) + timedelta(seconds=pod.grace_seconds)
    bound = _AFTER_SHUTDOWN if workflow.shutdown else ARGOS_CLEAN_UP
    # While other steps go on, nothing waits for this pod yet.
    is_excused = (
        not workflow.shutdown and any(not node.is_group for node in workflow.live_nodes) and not workflow.is_over
    )
    if running := pod.at_work:
        seen = f"In pod {pod.meta.name}, {listed(container.name for container in running)} still runs."
        return Wait(
            On.LEFTOVER, Why("still running after its step has ended"), since, bound, seen, is_excused=is_excused
        )
    if pod.phase == "Pending":
        seen = f"Pod {pod.meta.name} is still Pending, and would do its work if it ever started."
        is_awaited = pod.node_id in workflow.unreported and not workflow.is_over
        why = Why("still Pending after its step has ended")
        return Wait(On.LEFTOVER, why, since, bound, seen, is_excused=is_excused or not is_awaited)
    saving = containers.of_outputs(
        case, workflow.nodes.get(pod.node_id), pod, facts.since(case, pod.ended_at, ended_at)
    )
    return replace(saving, on=On.LEFTOVER, is_excused=is_excused)
