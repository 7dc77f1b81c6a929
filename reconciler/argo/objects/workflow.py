"""A Workflow object, with its nodes unpacked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

import msgspec

from reconciler.argo.objects import keys
from reconciler.argo.objects.decoding import Meta, Owner, Part, UnreadableError, decode, decode_meta
from reconciler.argo.objects.nesting import TOO_DEEP
from reconciler.argo.objects.nodes import TERMINAL, Node
from reconciler.argo.objects.packing import MAX_UNPACKED_BYTES, unpack
from reconciler.argo.objects.sizes import TooLargeError, require_few_nodes, require_modest
from reconciler.argo.objects.types import Json, Time, latest, mapping, text

# Refloat's own field, in a stored copy only: the nodes are the last that could be read, of an earlier state.
OUTDATED_NODES = "refloatOutdatedNodes"
MASKED = "refloatMasked"  # likewise: its values are masked, so nothing can be run from it


class Condition(Part, frozen=True):
    type: str = ""
    status: str = ""
    message: str = ""


class GcStatus(Part, frozen=True):
    strategies_processed: dict[str, bool] = {}
    pods_recouped: dict[str, bool] = {}


class Status(Part, frozen=True):
    phase: str = ""
    message: str = ""
    progress: str = ""
    started_at: Time | None = None
    finished_at: Time | None = None
    conditions: tuple[Condition, ...] = ()
    nodes: dict[str, Node] = {}
    compressed_nodes: str = ""
    offload_node_status_version: str = ""
    has_outdated_nodes: bool = msgspec.field(default=False, name=OUTDATED_NODES)
    is_masked: bool = msgspec.field(default=False, name=MASKED)
    stored_templates: Json = {}
    stored_spec: Json | None = msgspec.field(default=None, name="storedWorkflowTemplateSpec")
    reported: dict[str, bool] = msgspec.field(default={}, name="taskResultsCompletionStatus")
    gc: GcStatus = msgspec.field(default=GcStatus(), name="artifactGCStatus")
    artifact_repository_ref: Json = {}
    synchronization: Json = {}


class _Document(Part, frozen=True):
    metadata: Meta
    spec: Json = {}
    status: Status = Status()


@dataclass(frozen=True, eq=False)
class Workflow:
    meta: Meta
    spec: Json
    status: Status
    nodes: Mapping[str, Node]
    raw: bytes = field(repr=False)
    problem: str = ""  # why the object cannot be read; then only `meta` holds
    unpacked_bytes: int = 0  # of its `compressedNodes`; a workflow that is too large counts as the limit
    is_gone: bool = False  # it was deleted, and only what it left behind is being judged
    is_archived: bool = False  # this is the stored copy of a run that has left the cluster

    @classmethod
    def parse(cls, raw: bytes) -> "Workflow":
        unpacked = b""
        try:
            require_modest(raw)
            document = decode(raw, _Document)
            if TOO_DEEP in raw:
                raise UnreadableError("it is nested too deeply")
            nodes = document.status.nodes
            if not nodes and document.status.compressed_nodes:
                unpacked = unpack(document.status.compressed_nodes)
                nodes = decode(unpacked, dict[str, Node])
            require_few_nodes(len(nodes))
        except UnreadableError as error:
            cost = MAX_UNPACKED_BYTES if isinstance(error, TooLargeError) else len(unpacked)
            return cls(decode_meta(raw), {}, Status(), {}, raw, problem=str(error), unpacked_bytes=cost)
        keyed = {key: node if node.id == key else msgspec.structs.replace(node, id=key) for key, node in nodes.items()}
        spec = document.status.stored_spec or document.spec
        if "retryStrategy" in spec or "templateDefaults" in spec:
            keyed |= _mistyped_retries(keyed)
        return cls(document.metadata, document.spec, document.status, keyed, raw, unpacked_bytes=len(unpacked))

    @classmethod
    def gone(cls, namespace: str, reference: Owner) -> "Workflow":
        meta = Meta(name=reference.name, namespace=namespace, uid=reference.uid)
        return cls(meta, {}, Status(), {}, msgspec.json.encode({"metadata": meta}), is_gone=True)

    @property
    def name(self) -> str:
        return self.meta.name

    @property
    def namespace(self) -> str:
        return self.meta.namespace

    @property
    def key(self) -> tuple[str, str]:
        return self.namespace, self.name

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def nodes_known(self) -> bool:
        if self.problem or self.status.has_outdated_nodes:
            return False
        return bool(self.nodes) or not self.status.offload_node_status_version

    @property
    def is_offloaded(self) -> bool:
        """Its nodes, known or not, are kept in Argo's database. Those of an archived copy are Refloat's own."""
        return bool(self.status.offload_node_status_version) and not self.is_archived

    @property
    def effective_spec(self) -> Json:
        return self.status.stored_spec or self.spec

    @property
    def is_terminal(self) -> bool:
        return self.status.phase in TERMINAL

    @property
    def is_completed(self) -> bool:
        """The controller has labelled it, and from now on runs only artifact collection for it."""
        return self.meta.labels.get(keys.COMPLETED) == "true"

    @property
    def is_over(self) -> bool:
        """Argo has done all that it does to end a run. Files from old versions can lack the label."""
        label = self.meta.labels.get(keys.COMPLETED)
        return self.is_terminal and (label == "true" or (label is None and self.status.finished_at is not None))

    def is_shutting_down(self, node: Node) -> bool:
        """Whether Argo has been told to end this node. Stop spares exit handlers and hooks."""
        return self.shutdown == "Terminate" or (bool(self.shutdown) and not node.is_clean_up)

    @property
    def is_deleting(self) -> bool:
        return self.meta.deletion_timestamp is not None

    @property
    def is_suspended(self) -> bool:
        return self.spec.get("suspend") is True or any(node.type == "Suspend" for node in self.live_nodes)

    @property
    def shutdown(self) -> str:
        return text(self.spec.get("shutdown"))

    @property
    def instance(self) -> str:
        """The instance ID of the controller that it asks for."""
        return self.meta.labels.get(keys.INSTANCE, "")

    @property
    def cron(self) -> str:
        return self.meta.labels.get(keys.CRON, "")

    @property
    def template_name(self) -> str:
        labels = self.meta.labels
        referenced = text(mapping(self.spec, "workflowTemplateRef").get("name"))
        return referenced or labels.get(keys.TEMPLATE) or labels.get(keys.CLUSTER_TEMPLATE, "")

    @property
    def root(self) -> Node | None:
        return self.nodes.get(self.name)

    def boundary_of(self, node: Node) -> Node | None:
        """The Steps or DAG that a node is a member of."""
        boundary = self.nodes.get(node.boundary_id)
        # A boundary's name is a prefix of its members' names, which also ends a climb on a cycle.
        return boundary if boundary and len(boundary.name) < len(node.name) else None

    @cached_property
    def live_nodes(self) -> tuple[Node, ...]:
        return tuple(node for node in self.nodes.values() if node.is_live)

    @cached_property
    def nodes_by_name(self) -> Mapping[str, Node]:
        return {node.name: node for node in self.nodes.values()}

    @cached_property
    def unreported(self) -> frozenset[str]:
        """Node IDs or pod names whose task result the stored status waits for, in either of Argo's two forms."""
        in_map = (key for key, done in self.status.reported.items() if not done)
        on_nodes = (node.id for node in self.nodes.values() if not node.task_result_synced)
        return frozenset([*in_map, *on_nodes])

    @cached_property
    def last_step_at(self) -> datetime | None:
        """When a node last started or ended."""
        times = (time for node in self.nodes.values() for time in (node.started_at, node.finished_at))
        return latest(self.meta.creation_timestamp, self.status.started_at, *times)

    def condition(self, kind: str) -> Condition | None:
        return next(
            (
                condition
                for condition in self.status.conditions
                if condition.type == kind and condition.status == "True"
            ),
            None,
        )


def _mistyped_retries(nodes: Mapping[str, Node]) -> dict[str, Node]:
    """A step that waited for a lock or a cache keeps its template's type, though the workflow's strategy retries it."""
    names = {node.name for node in nodes.values()}
    return {
        key: msgspec.structs.replace(node, type="Retry")
        for key, node in nodes.items()
        if node.type not in ("Retry", "TaskGroup") and f"{node.name}(0)" in names
    }
