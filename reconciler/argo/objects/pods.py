"""Pods, cut down to what says whether they started, and whether and how they ended."""

from datetime import datetime

import msgspec

from reconciler.argo.objects import keys
from reconciler.argo.objects.decoding import Meta, Part, decode
from reconciler.argo.objects.nodes import name_hash
from reconciler.argo.objects.types import Json, Time, latest
from reconciler.utils import shortened

REPORTERS = ("wait", "supervisor")
ARGOS_CONTAINERS = ("init", *REPORTERS)
IMAGE_REASONS = frozenset({"ImagePullBackOff", "ErrImagePull", "ErrImageNeverPull", "InvalidImageName"})
STOPPED_BY_SIGNAL = (137, 143)  # the exit codes after SIGKILL and SIGTERM
_ARTIFACT_PLUGIN = "artifact-plugin-"
_USUAL_GRACE_SECONDS = 30
_USUAL_SCHEDULER = "default-scheduler"
_KEPT_ANNOTATIONS = (keys.NODE_ID, keys.NODE_NAME, keys.REPORTED)


class _State(Part, frozen=True):
    exit_code: int | None = None
    reason: str = ""
    message: str = ""
    started_at: Time | None = None
    finished_at: Time | None = None


class _ContainerStatus(Part, frozen=True):
    name: str = ""
    ready: bool = True
    state: dict[str, _State] = {}


class _Variable(Part, frozen=True):
    name: str = ""
    value: str = ""


class _ContainerSpec(Part, frozen=True):
    name: str = ""
    image: str = ""
    env: tuple[_Variable, ...] = ()
    resources: Json = {}


class _Gate(Part, frozen=True):
    name: str = ""


class _Spec(Part, frozen=True):
    node_name: str = ""
    scheduling_gates: tuple[_Gate, ...] = ()
    scheduler_name: str = ""
    termination_grace_period_seconds: int = _USUAL_GRACE_SECONDS
    init_containers: tuple[_ContainerSpec, ...] = ()
    containers: tuple[_ContainerSpec, ...] = ()


class _Condition(Part, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: Time | None = None


_NO_CONDITION = _Condition()


class _Status(Part, frozen=True):
    conditions: tuple[_Condition, ...] = ()
    phase: str = ""
    reason: str = ""
    message: str = ""
    init_container_statuses: tuple[_ContainerStatus, ...] = ()
    container_statuses: tuple[_ContainerStatus, ...] = ()


class _Document(Part, frozen=True):
    metadata: Meta
    spec: _Spec = _Spec()
    status: _Status = _Status()


class Container(Part, frozen=True, omit_defaults=True):
    name: str
    is_init: bool = False
    state: str = "waiting"  # or "running", "terminated"
    exit_code: int | None = None
    reason: str = ""
    message: str = ""
    started_at: Time | None = None
    finished_at: Time | None = None
    is_unready: bool = False  # it runs, and does not pass its readiness probe
    image: str = ""
    resources: Json = {}  # its requests and limits; empty for Argo's own

    @property
    def serves_argo(self) -> bool:
        """It saves the step's outputs, so it is meant to outlast the step's own work."""
        return self.name in REPORTERS or self.name.startswith(_ARTIFACT_PLUGIN)

    @property
    def ending(self) -> str:
        return f"{self.reason or 'ended'} (exit code {self.exit_code})"


class Pod(Part, frozen=True, omit_defaults=True):
    meta: Meta
    phase: str = ""
    reason: str = ""
    message: str = ""
    host: str = ""
    containers: tuple[Container, ...] = ()
    reports_result: bool = False  # a later step reads its standard output, which no template declares
    unschedulable: str = ""  # the scheduler's reason
    scheduling_at: Time | None = None  # when it got a node, or was first refused one
    own_scheduler: str = ""  # its name, unless it is Kubernetes' own
    gates: tuple[str, ...] = ()  # no scheduler looks at the pod while it has one
    is_unready: bool = False  # also how Kubernetes marks the pods of a node that has fallen silent
    disruption: str = ""  # why Kubernetes is removing it, as in an eviction
    changed_at: Time | None = None  # when a condition last changed
    grace_seconds: int = _USUAL_GRACE_SECONDS  # between the signal to stop and the kill

    @classmethod
    def parse(cls, raw: bytes) -> "Pod":
        pod = decode(raw, _Document)
        meta = pod.metadata
        spec = pod.spec
        status = pod.status
        annotations = {key: meta.annotations[key] for key in _KEPT_ANNOTATIONS if key in meta.annotations}
        conditions = {condition.type: condition for condition in status.conditions}
        scheduling = conditions.get("PodScheduled", _NO_CONDITION)
        disruption = conditions.get("DisruptionTarget", _NO_CONDITION)
        return cls(
            meta=msgspec.structs.replace(meta, annotations=annotations),
            phase=status.phase,
            reason=status.reason,
            message=status.message,
            host=spec.node_name,
            containers=(
                *_containers(spec.init_containers, status.init_container_statuses, is_init=True),
                *_containers(spec.containers, status.container_statuses, is_init=False),
            ),
            reports_result=any(
                _Variable("ARGO_INCLUDE_SCRIPT_OUTPUT", "true") in container.env for container in spec.containers
            ),
            unschedulable=(scheduling.message or scheduling.reason) if scheduling.reason == "Unschedulable" else "",
            scheduling_at=scheduling.last_transition_time,
            own_scheduler="" if spec.scheduler_name == _USUAL_SCHEDULER else spec.scheduler_name,
            gates=tuple(gate.name for gate in spec.scheduling_gates),
            is_unready=conditions.get("Ready", _NO_CONDITION).status == "False",
            disruption=_sentence(disruption.reason, disruption.message) if disruption.status == "True" else "",
            changed_at=latest(*(condition.last_transition_time for condition in status.conditions)),
            grace_seconds=min(max(spec.termination_grace_period_seconds, 0), 2**31),
        )

    @property
    def node_id(self) -> str:
        annotations = self.meta.annotations
        workflow = self.meta.labels.get(keys.WORKFLOW, "")
        if keys.NODE_ID in annotations or not (name := annotations.get(keys.NODE_NAME)):
            return annotations.get(keys.NODE_ID, "")
        return name if name == workflow else f"{workflow}-{name_hash(name)}"

    @property
    def is_gc(self) -> bool:
        return self.meta.labels.get(keys.COMPONENT) == "artifact-gc"

    @property
    def is_agent(self) -> bool:
        is_named_so = self.meta.name.endswith("-agent") and not self.node_id
        return self.meta.labels.get(keys.COMPONENT) == "agent" or is_named_so

    @property
    def has_ended(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def ended_at(self) -> datetime | None:
        return latest(*(container.finished_at for container in self.containers))

    @property
    def writer(self) -> Container | None:
        """The container that writes the task result. In a resource or data step that is `main` itself."""
        return next(filter(None, map(self.container, (*REPORTERS, "main"))), None)

    @property
    def failure(self) -> Container | None:
        """The container whose exit failed the pod, ranked as Argo ranks them."""
        failed = [container for container in self.containers if container.exit_code]
        return min(failed, key=_rank_of_failure, default=None)

    @property
    def at_work(self) -> list[Container]:
        """The containers that run, without Argo's own and those that Kubernetes itself stops."""
        running = [container for container in self.containers if container.state == "running" and not container.is_init]
        # An artifact plug-in that outlives its reporter holds the pod like any other sidecar.
        is_reporting = any(container.name in REPORTERS for container in running)
        return [container for container in running if not (container.serves_argo and is_reporting)]

    @property
    def ending(self) -> str:
        if said := _sentence(self.reason, self.message) or self.disruption:
            return said
        return f"{self.failure.name}: {self.failure.ending}" if self.failure else self.phase

    def for_the_record(self) -> "Pod":
        """Without the metadata that changes while the pod's story does not."""
        meta = Meta(
            name=self.meta.name,
            uid=self.meta.uid,
            creation_timestamp=self.meta.creation_timestamp,
            labels={key: value for key, value in self.meta.labels.items() if key in (keys.WORKFLOW, keys.COMPONENT)},
            annotations={keys.NODE_ID: self.node_id} if self.node_id else {},
        )
        return msgspec.structs.replace(self, meta=meta, is_unready=False, changed_at=None)

    def container(self, name: str) -> Container | None:
        return next((container for container in self.containers if container.name == name), None)


def _containers(
    specs: tuple[_ContainerSpec, ...], statuses: tuple[_ContainerStatus, ...], is_init: bool
) -> list[Container]:
    found = {
        spec.name: Container(
            spec.name, is_init, image=spec.image, resources={} if spec.name in ARGOS_CONTAINERS else spec.resources
        )
        for spec in specs
    }
    for status in statuses:
        for state, facts in status.state.items():
            is_unready = state == "running" and not status.ready
            declared = found.get(status.name) or Container(status.name, is_init)
            details = msgspec.structs.asdict(facts)
            found[status.name] = msgspec.structs.replace(declared, state=state, is_unready=is_unready, **details)
    return list(found.values())


def _rank_of_failure(container: Container) -> tuple[bool, ...]:
    was_stopped = container.name not in ("init", "main", *REPORTERS) and container.exit_code in STOPPED_BY_SIGNAL
    is_innocent = was_stopped and container.reason != "OOMKilled"
    return is_innocent, not container.is_init, container.name != "main", container.name in REPORTERS


def _sentence(reason: str, message: str) -> str:
    return shortened(": ".join(filter(None, [reason, message]))).rstrip(".")
