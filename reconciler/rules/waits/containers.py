"""What a pod waits for once it has started."""

from datetime import datetime, timedelta

from reconciler.argo import (
    REPORTERS,
    Case,
    Container,
    Json,
    Node,
    Pod,
    latest,
    main_containers,
    mapping,
    mappings,
    template_of,
    text,
)
from reconciler.rules import facts
from reconciler.rules.waits.starting import last_change
from reconciler.rules.waits.wait import RESYNC, On, Wait
from reconciler.rules.why.sentences import Why
from reconciler.utils import listed

RUNNING = "running"
_TO_NOTICE = timedelta(minutes=2)
_TO_GET_READY = timedelta(minutes=15)
_TO_REPORT = timedelta(minutes=20)
_TO_UPLOAD = timedelta(hours=2)


def of_pod(case: Case, node: Node | None, pod: Pod) -> Wait:
    since = last_change(case, pod)
    template = _template(case, node)
    writer = pod.writer
    if pod.phase != "Running":
        seen = f"Pod {pod.meta.name} has the phase {pod.phase or '(none)'}."
        return Wait(On.CONTROLLER, Why("in an unknown state"), since, RESYNC, seen)
    if pod.containers and all(container.state == "terminated" for container in pod.containers):
        seen = f"Every container of pod {pod.meta.name} has ended, but the kubelet still calls it Running."
        return Wait(On.DEAD_CONTAINER, Why("ending"), since, timedelta(minutes=5), seen, "A pod was never closed")
    if (ended_at := _work_ended_at(case, node, pod)) and writer:
        if writer.state == "running":
            return of_outputs(case, node, pod, ended_at)
        if sidecars := pod.at_work:
            return _of_sidecars(pod, sidecars, facts.since(case, ended_at, writer.finished_at))
    if node and node.phase == "Pending" and template.get("daemon") is True:
        dead = next(
            (container for container in pod.containers if not container.is_init and container.state == "terminated"),
            None,
        )
        return _of_dead(case, pod, dead) if dead else _of_readiness(pod, template, since)
    if writer and writer.name in REPORTERS and writer.exit_code:
        return Wait(On.CONTAINER, Why(f"{RUNNING}, but bound to end as Error, since {writer.name} has died"), since)
    return Wait(On.CONTAINER, Why(RUNNING), since)


def of_outputs(case: Case, node: Node | None, pod: Pod, since: datetime) -> Wait:
    writer = pod.writer.name if pod.writer else "wait"
    uploads = mapping(_template(case, node), "outputs").get("artifacts")
    seen = f"In pod {pod.meta.name} the work has ended, and {writer} still runs."
    return Wait(On.OUTPUTS, Why("saving outputs"), since, _TO_UPLOAD if uploads else _TO_REPORT, seen, writer)


def of_death(case: Case, node: Node | None, pod: Pod) -> Wait | None:
    """A container has failed, and whatever else is left waits for it."""
    failed = [container for container in pod.containers if container.exit_code and container.finished_at]
    if not failed:
        return None
    if pod.phase == "Pending":
        is_idle = not any(container.state == "running" for container in pod.containers)
        dead = next((container for container in failed if container.is_init and is_idle), None)
    else:
        dead = failed[0] if _only_dependants_run(_template(case, node), pod, failed) else None
    return _of_dead(case, pod, dead) if dead else None


def _of_dead(case: Case, pod: Pod, dead: Container) -> Wait:
    seen = f"In pod {pod.meta.name}, container {dead.name} has ended: {dead.ending}."
    cause = "A container ran out of memory" if dead.reason == "OOMKilled" else "A container failed"
    why = Why(f"waiting for container {dead.name}, which has died")
    return Wait(On.DEAD_CONTAINER, why, last_change(case, pod), _TO_NOTICE, seen, cause)


def _template(case: Case, node: Node | None) -> Json:
    return (template_of(case.workflow, node) if node else None) or {}


def _work_ended_at(case: Case, node: Node | None, pod: Pod) -> datetime | None:
    """When the last of the step's own containers ended, if all have. Only its node says which those are."""
    if node is None or not any(
        container.state == "terminated" and not container.is_init for container in pod.containers
    ):
        return None
    names = main_containers(case.workflow, node, pod)
    ends = [container.finished_at for container in pod.containers if container.name in names and container.finished_at]
    return latest(*ends) if len(ends) == len(names) else None


def _of_sidecars(pod: Pod, sidecars: list[Container], ended_at: datetime) -> Wait:
    names = listed(sidecar.name for sidecar in sidecars)
    since = ended_at + timedelta(seconds=pod.grace_seconds)
    seen = f"In pod {pod.meta.name} only {names} still runs."
    return Wait(On.SIDECAR, Why(f"waiting for sidecar {names} to stop"), since, _TO_NOTICE, seen, sidecars[0].name)


def _of_readiness(pod: Pod, template: Json, since: datetime) -> Wait:
    unready = [
        container.name
        for container in pod.containers
        if not container.is_init and (container.is_unready or container.state != "running")
    ]
    if not unready:
        seen = f"Every container of pod {pod.meta.name} is ready, but its daemon step is still Pending."
        return Wait(
            On.CONTROLLER,
            Why("ready, which Argo has yet to record"),
            latest(since, pod.changed_at) or since,
            RESYNC,
            seen,
        )
    seen = f"In pod {pod.meta.name}, {listed(unready)} is not ready."
    why = Why("running, but not ready yet")
    return Wait(On.READINESS, why, since, _TO_GET_READY + _allowed_by_probes(template), seen, unready[0])


def _allowed_by_probes(template: Json) -> timedelta:
    """How long the template itself says that starting may take."""

    def number(probe: Json, field: str, usual: int) -> int:
        value = probe.get(field)
        return min(max(value, 0), 86400) if isinstance(value, int) else usual

    container = mapping(template, "container") or mapping(template, "script")
    readiness = mapping(container, "readinessProbe")
    startup = mapping(container, "startupProbe")
    tries = number(startup, "failureThreshold", 0) * number(startup, "periodSeconds", 10)
    delays = number(readiness, "initialDelaySeconds", 0) + number(startup, "initialDelaySeconds", 0)
    return timedelta(seconds=tries + delays)


def _only_dependants_run(template: Json, pod: Pod, failed: list[Container]) -> bool:
    declared = mappings(mapping(template, "containerSet").get("containers"))
    members = {text(entry.get("name")): entry.get("dependencies") for entry in declared}
    needs = {name: set(map(text, named)) for name, named in members.items() if isinstance(named, list)}
    doomed = {container.name for container in failed}
    while more := {name for name, named in needs.items() if name not in doomed and named & doomed}:
        doomed |= more
    running = {
        container.name for container in pod.containers if container.name in members and container.state != "terminated"
    }
    return bool(running) and running <= doomed
