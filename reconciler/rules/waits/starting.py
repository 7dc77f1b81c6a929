"""What a pod waits for until its own containers have started."""

import re
from dataclasses import replace
from datetime import datetime, timedelta

from reconciler.argo import Case, Container, Kind, Need, Node, Pod, mapping, template_of
from reconciler.rules import facts
from reconciler.rules.waits.obstacles import Obstacle, obstacle_of
from reconciler.rules.waits.wait import On, Wait
from reconciler.rules.why.sentences import Why
from reconciler.utils import listed, shortened

WAITING_TO_START = "waiting to start"
NO_ROOM = "No node has room"
GATED = "A scheduling gate holds it"
UNANSWERED = "No scheduler has looked at it"
_TO_ADD_A_NODE = timedelta(minutes=5)  # an autoscaler's time
_TO_PASS = timedelta(minutes=2)  # for a registry's or a volume's hiccup
_TO_PULL = timedelta(minutes=30)
_TO_PREPARE = timedelta(minutes=20)
_TO_DOWNLOAD = timedelta(hours=2)
_BATCH_QUEUES = ("kueue.x-k8s.io/", "scheduling.volcano.sh/")
_SCHEDULING_CAUSES = {
    "A volume claim is missing or unbound": re.compile("persistentvolumeclaim", re.IGNORECASE),
    NO_ROOM: re.compile("Insufficient |Too many pods|anti-affinity|free ports|max volume count"),
}


def of_pod(case: Case, node: Node | None, pod: Pod) -> Wait | None:
    """None once it has started."""
    since = last_change(case, pod)
    name = f"Pod {pod.meta.name}"
    if obstacle := obstacle_of(case, pod):
        return of_obstacle(case, name, obstacle, since)
    if pod.phase != "Pending":
        return None
    if not pod.host and all(container.state == "waiting" and not container.reason for container in pod.containers):
        return _of_scheduling(case, pod, since)
    running = [container for container in pod.containers if container.is_init and container.state == "running"]
    following = [container for container in pod.containers if container.state == "waiting"]
    # An earlier one that runs too is a sidecar, which is not meant to end.
    if running and all(container.reason != "ContainerCreating" for container in following):
        return _of_init(case, node, pod, running[-1], since)
    unstarted = listed(container.name for container in following) or "any container"
    seen = f"{name} is on node {pod.host or '(none)'}, and the kubelet has not started {unstarted}."
    return Wait(On.KUBELET, _waiting(node.message if node else ""), since, _TO_PULL, seen, doubt=_unseen_events(case))


def of_obstacle(case: Case, subject: str, obstacle: Obstacle, since: datetime) -> Wait:
    may_be_supplied = obstacle.is_supplied_by_a_step and case.has_working_pod
    seen = f"{subject} waits with {obstacle}."
    return Wait(On.KUBELET, _waiting(str(obstacle)), since, _TO_PASS, seen, obstacle.reason, is_excused=may_be_supplied)


def of_refusal_to_schedule(case: Case, step: str, message: str, since: datetime) -> Wait:
    causes = (cause for cause, pattern in _SCHEDULING_CAUSES.items() if pattern.search(message))
    cause = next(causes, "No node matches")
    why = _waiting(f"Unschedulable: {message}")
    seen = f"The scheduler says of {step}: {shortened(message, 400)}"
    if cause != NO_ROOM:
        return Wait(On.SCHEDULER, why, since, _TO_ADD_A_NODE, seen, cause)
    # Each step that ends makes room, so the queue is moving.
    since = facts.since(case, since, case.last_step_at)
    return Wait(On.SCHEDULER, why, since, None if case.has_working_pod else _TO_ADD_A_NODE, seen, cause)


def last_change(case: Case, pod: Pod) -> datetime:
    times = (time for container in pod.containers for time in (container.started_at, container.finished_at))
    return facts.since(case, pod.meta.creation_timestamp, pod.scheduling_at, *times)


def _of_scheduling(case: Case, pod: Pod, since: datetime) -> Wait:
    if pod.gates:
        seen = f"Pod {pod.meta.name} has the scheduling gate {listed(pod.gates)}."
        is_queued = all(gate.startswith(_BATCH_QUEUES) for gate in pod.gates)
        why = _waiting(f"held by the scheduling gate {listed(pod.gates)}")
        return Wait(On.SCHEDULER, why, since, _TO_ADD_A_NODE, seen, GATED, is_excused=is_queued)
    if pod.unschedulable:
        wait = of_refusal_to_schedule(case, f"pod {pod.meta.name}", pod.unschedulable, since)
        return replace(wait, is_excused=bool(pod.own_scheduler))
    seen = f"Pod {pod.meta.name} has no node, and no answer from {pod.own_scheduler or 'the default scheduler'}."
    return Wait(On.SCHEDULER, _waiting(""), since, _TO_ADD_A_NODE, seen, UNANSWERED)


def _of_init(case: Case, node: Node | None, pod: Pod, container: Container, since: datetime) -> Wait:
    template = template_of(case.workflow, node) if node else None
    only_prepares = container.name == "init" and template and not mapping(template, "inputs").get("artifacts")
    seen = f"In pod {pod.meta.name}, init container {container.name} still runs, so the step's work has not begun."
    why = _waiting(f"init container {container.name} runs")
    return Wait(On.INIT, why, since, _TO_PREPARE if only_prepares else _TO_DOWNLOAD, seen, container.name)


def _waiting(reason: str) -> Why:
    return Why(f"{WAITING_TO_START}: {shortened(reason, 120)}" if reason else WAITING_TO_START)


def _unseen_events(case: Case) -> str:
    namespace = case.workflow.namespace
    if case.fleet.knows(Kind.EVENT, namespace) or Need(Kind.EVENT, namespace) in case.fleet.answered:
        return ""
    command = facts.kubectl(case, "get", "events", "-o", "yaml")
    return f"Its pods' Events were not seen, and only they say why a pod does not start. {command} prints them."
