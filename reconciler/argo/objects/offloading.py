"""Putting offloaded nodes back into a workflow's JSON. `status.offloadNodeStatusVersion` stays set."""

import msgspec

from reconciler.argo.objects.decoding import Part, UnreadableError, decode
from reconciler.argo.objects.packing import unpack
from reconciler.argo.objects.workflow import OUTDATED_NODES, Workflow

_Fields = dict[str, msgspec.Raw]


class _Names(Part, frozen=True):
    uid: str = ""
    namespace: str = ""
    name: str = ""


class _Status(Part, frozen=True):
    offload_node_status_version: str = ""


class Offloaded(Part, frozen=True):
    metadata: _Names
    status: _Status = _Status()


def offloaded(raw: bytes) -> Offloaded | None:
    """What finds the nodes of a workflow, if they are offloaded. It is quick for one whose nodes are not."""
    if b'"offloadNodeStatusVersion"' not in raw:
        return None
    try:
        found = decode(raw, Offloaded)
    except UnreadableError:
        return None
    return found if found.status.offload_node_status_version else None


def with_nodes(raw: bytes, nodes: bytes, are_outdated: bool = False) -> bytes:
    document = decode(raw, _Fields)
    status = decode(bytes(document["status"]), _Fields) | {"nodes": msgspec.Raw(nodes)}
    return msgspec.json.encode(document | {"status": status | ({OUTDATED_NODES: True} if are_outdated else {})})


def with_last_known_nodes(workflow: Workflow, earlier: Workflow) -> bytes:
    """The JSON of a workflow whose nodes could not be read, with those of an earlier state of it, marked as such."""
    if not earlier.nodes:
        return workflow.raw
    status = decode(bytes(decode(earlier.raw, _Fields)["status"]), _Fields)
    nodes = bytes(status["nodes"]) if earlier.status.nodes else unpack(earlier.status.compressed_nodes)
    is_same = earlier.status.offload_node_status_version == workflow.status.offload_node_status_version
    return with_nodes(workflow.raw, nodes, are_outdated=not (is_same and earlier.nodes_known))
