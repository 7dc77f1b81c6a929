"""The entries of `status.nodes`."""

import msgspec

from reconciler.argo.objects.decoding import Part
from reconciler.argo.objects.types import Json, Time, mapping, mappings, text

LIVE = frozenset({"Pending", "Running"})
BAD = frozenset({"Failed", "Error"})
TERMINAL = BAD | {"Succeeded"}
GROUP_TYPES = frozenset({"DAG", "Steps", "StepGroup", "TaskGroup", "Retry"})


class TemplateRef(Part, frozen=True):
    name: str = ""
    template: str = ""
    cluster_scope: bool = False


class Node(Part, frozen=True):
    id: str = ""
    name: str = ""
    display_name: str = ""
    type: str = ""
    phase: str = ""
    message: str = ""
    progress: str = ""
    host_node_name: str = ""
    boundary_id: str = msgspec.field(default="", name="boundaryID")
    children: tuple[str, ...] = ()
    outbound_nodes: tuple[str, ...] = ()
    template_name: str = ""
    template_ref: TemplateRef | None = None
    template_scope: str = ""
    started_at: Time | None = None
    finished_at: Time | None = None
    daemoned: bool = False
    task_result_synced: bool = True
    inputs: Json | None = None
    outputs: Json | None = None
    synchronization_status: Json | None = None

    @property
    def label(self) -> str:
        return self.display_name or self.name or self.id

    @property
    def is_live(self) -> bool:
        return self.phase in LIVE

    @property
    def is_group(self) -> bool:
        return self.type in GROUP_TYPES

    @property
    def is_clean_up(self) -> bool:
        """It belongs to an exit handler or a hook."""
        return ".onExit" in self.name or ".hooks." in self.name

    @property
    def awaited_lock(self) -> str:
        return text(mapping(self.synchronization_status).get("waiting")) if self.is_live else ""

    @property
    def is_backing_off(self) -> bool:
        return self.type == "Retry" and self.is_live and self.message.startswith("Backoff for")

    @property
    def artifacts(self) -> list[Json]:
        return mappings(mapping(self.outputs).get("artifacts"))


def name_hash(node_name: str) -> str:
    """32-bit FNV-1a, with which Argo ends node IDs and pod names."""
    value = 2166136261
    for byte in node_name.encode():
        value = (value ^ byte) * 16777619 % 2**32
    return str(value)
