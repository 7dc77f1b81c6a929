"""The smaller objects around a workflow."""

from collections.abc import Iterator
from datetime import datetime

import msgspec

from reconciler.argo.objects import keys
from reconciler.argo.objects.decoding import Meta, Owner, Part
from reconciler.argo.objects.types import Json, Time, latest, mapping, text
from reconciler.argo.objects.workflow import Condition


class Resource(Part, frozen=True):
    meta: Meta = msgspec.field(name="metadata")


class Plain(Resource, frozen=True):
    """A Lease, Deployment, Node, Namespace or task set: too few are read for typing them to pay."""

    spec: Json = {}
    status: Json = {}


class TaskResult(Resource, frozen=True):
    """How a step's executor hands its outputs to the controller. It is named after the node."""

    outputs: Json | None = None

    @property
    def label(self) -> str | None:
        """ "true" once the outputs are final. An executor before 3.5 sets none."""
        return self.meta.labels.get(keys.REPORTED)


class GcTask(Resource, frozen=True):
    """The work order of an artifact collection pod, and its results."""

    status: Json = {}

    def deleted_artifacts(self) -> Iterator[tuple[str, str]]:
        """The node ID and name of each artifact that the pod says it deleted."""
        for node_id, results in mapping(self.status, "artifactResultsByNode").items():
            for name, result in mapping(results, "artifactResults").items():
                if mapping(result).get("success") is True:
                    yield node_id, name


class _Fields(Part, frozen=True):
    spec: Part | None = msgspec.field(default=None, name="f:spec")


class _Manager(Part, frozen=True):
    time: Time | None = None
    fields_v1: _Fields = _Fields()


class _DatedMeta(Meta, frozen=True):
    managed_fields: tuple[_Manager, ...] = ()


class Dated(Part, frozen=True):
    meta: _DatedMeta = msgspec.field(name="metadata")

    @property
    def last_written_at(self) -> datetime | None:
        """When a field was last set. A removal leaves no time, and kubectl prints none."""
        times = [field.time for field in self.meta.managed_fields]
        return latest(*times) if all(times) else None


class Template(Dated, frozen=True):
    """A WorkflowTemplate or a ClusterWorkflowTemplate."""

    spec: Json = {}


class _CronStatus(Part, frozen=True):
    phase: str = ""
    conditions: tuple[Condition, ...] = ()
    last_scheduled_time: Time | None = None
    active: tuple[Owner, ...] = ()


class Cron(Part, frozen=True):
    meta: _DatedMeta = msgspec.field(name="metadata")
    spec: Json = {}
    status: _CronStatus = _CronStatus()

    @property
    def key(self) -> tuple[str, str]:
        return self.meta.namespace, self.meta.name

    @property
    def full_name(self) -> str:
        return "/".join(self.key)

    @property
    def schedules(self) -> tuple[str, ...]:
        several = self.spec.get("schedules")
        written = several if isinstance(several, list) and several else [self.spec.get("schedule")]
        return tuple(filter(None, map(text, written)))

    @property
    def zone(self) -> str:
        return text(self.spec.get("timezone"))

    @property
    def policy(self) -> str:
        return text(self.spec.get("concurrencyPolicy")) or "Allow"

    @property
    def is_suspended(self) -> bool:
        """Or ended by its stop strategy."""
        return self.spec.get("suspend") is True or self.status.phase == "Stopped"

    @property
    def edited_at(self) -> datetime | None:
        """When a field of its spec was last set after its creation. A removal leaves no time."""
        at = latest(*(manager.time for manager in self.meta.managed_fields if manager.fields_v1.spec is not None))
        return at if at and self.meta.creation_timestamp and at > self.meta.creation_timestamp else None


class ConfigMap(Part, frozen=True):
    meta: _DatedMeta = msgspec.field(name="metadata")
    data: Json = {}

    @property
    def last_written_at(self) -> datetime | None:
        return latest(*(field.time for field in self.meta.managed_fields))
