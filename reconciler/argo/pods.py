"""Pods, cut down to what says whether they started, and whether and how they ended."""

from datetime import datetime

import msgspec

from reconciler.argo import keys
from reconciler.argo.decoding import Meta, Part, decode
from reconciler.argo.nodes import name_hash
from reconciler.argo.types import Time, latest
from reconciler.phrases import shortened

_REPORTERS = ("wait", "supervisor")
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
    state: dict[str, _State] = {}


class _Variable(Part, frozen=True):
    name: str = ""
    value: str = ""


class _ContainerSpec(Part, frozen=True):
    name: str = ""
    env: tuple[_Variable, ...] = ()


class _Spec(Part, frozen=True):
    node_name: str = ""
    scheduler_name: str = ""
    termination_grace_period_seconds: int = _USUAL_GRACE_SECONDS
    init_containers: tuple[_ContainerSpec, ...] = ()
    containers: tuple[_ContainerSpec, ...] = ()


class _Condition(Part, frozen=True):
    type: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: Time | None = None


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
    scheduling_at: Time | None = None  # when it got a machine, or was first refused one
    has_own_scheduler: bool = False
    grace_seconds: int = _USUAL_GRACE_SECONDS  # between the signal to stop and the kill

    @classmethod
    def parse(cls, raw: bytes) -> "Pod":
        pod = decode(raw, _Document)
        meta, spec, status = pod.metadata, pod.spec, pod.status
        annotations = {key: meta.annotations[key] for key in _KEPT_ANNOTATIONS if key in meta.annotations}
        scheduling = next((each for each in status.conditions if each.type == "PodScheduled"), _Condition())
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
            reports_result=any(_Variable("ARGO_INCLUDE_SCRIPT_OUTPUT", "true") in each.env for each in spec.containers),
            unschedulable=(scheduling.message or scheduling.reason) if scheduling.reason == "Unschedulable" else "",
            scheduling_at=scheduling.last_transition_time,
            has_own_scheduler=spec.scheduler_name not in ("", _USUAL_SCHEDULER),
            grace_seconds=min(max(spec.termination_grace_period_seconds, 0), 2**31),
        )

    @property
    def node_id(self) -> str:
        annotations, workflow = self.meta.annotations, self.meta.labels.get(keys.WORKFLOW, "")
        if keys.NODE_ID in annotations or not (name := annotations.get(keys.NODE_NAME)):
            return annotations.get(keys.NODE_ID, "")
        return name if name == workflow else f"{workflow}-{name_hash(name)}"

    @property
    def is_gc(self) -> bool:
        return self.meta.labels.get(keys.COMPONENT) == "artifact-gc"

    @property
    def has_ended(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def ended_at(self) -> datetime | None:
        return latest(*(container.finished_at for container in self.containers))

    @property
    def writer(self) -> Container | None:
        """The container that writes the task result. In a resource or data step that is `main` itself."""
        return next(filter(None, map(self.container, (*_REPORTERS, "main"))), None)

    @property
    def failure(self) -> Container | None:
        """The container whose exit failed the pod, ranked as Argo ranks them."""
        failed = [each for each in self.containers if each.exit_code]
        return min(
            failed, key=lambda each: (not each.is_init, each.name != "main", each.name in _REPORTERS), default=None
        )

    @property
    def node_phase(self) -> str:
        """The phase that Argo gives the node of a pod that has ended."""
        if self.phase == "Succeeded":
            return "Succeeded"
        in_executor = self.failure is not None and self.failure.name in ("init", *_REPORTERS)
        return "Error" if in_executor and not self.message else "Failed"

    @property
    def ending(self) -> str:
        if self.reason or self.message:
            return shortened(": ".join(filter(None, [self.reason, self.message]))).rstrip(".")
        return f"{self.failure.name}: {self.failure.ending}" if self.failure else self.phase

    def for_the_record(self) -> "Pod":
        """Without the metadata that changes while the pod's story does not."""
        labels = {key: value for key, value in self.meta.labels.items() if key in (keys.WORKFLOW, keys.COMPONENT)}
        meta = Meta(
            name=self.meta.name,
            uid=self.meta.uid,
            creation_timestamp=self.meta.creation_timestamp,
            labels=labels,
            annotations={keys.NODE_ID: self.node_id} if self.node_id else {},
        )
        return msgspec.structs.replace(self, meta=meta)

    def container(self, name: str) -> Container | None:
        return next((container for container in self.containers if container.name == name), None)


def _containers(
    specs: tuple[_ContainerSpec, ...], statuses: tuple[_ContainerStatus, ...], is_init: bool
) -> list[Container]:
    found = {spec.name: Container(spec.name, is_init) for spec in specs}
    for status in statuses:
        for state, facts in status.state.items():
            found[status.name] = Container(status.name, is_init, state, *msgspec.structs.astuple(facts))
    return list(found.values())
