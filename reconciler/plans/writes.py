"""Changes to the cluster, as data. Each applies only to the very object, and version, that was read."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

import msgspec

from reconciler.argo import Json, Kind, Meta, Workflow, mapping, pack, unpack


class Method(StrEnum):
    MERGE_PATCH = "merge-patch"
    JSON_PATCH = "json-patch"
    DELETE = "delete"
    CREATE = "create"
    AMEND = "amend"  # of Refloat's archived copy; the cluster is not touched


@dataclass(frozen=True)
class Write:
    description: str
    kind: Kind
    namespace: str
    name: str
    method: Method
    body: Any
    pause: float = 0  # seconds for the controller to see this write before the next is sent
    is_rehearsal: bool = False  # the server checks it, and stores nothing

    @property
    def verb(self) -> str:
        return "patch" if self.method in (Method.MERGE_PATCH, Method.JSON_PATCH) else self.method.value


def merge(description: str, kind: Kind, meta: Meta, patch: Json, pause: float = 0) -> Write:
    guarded = patch | {"metadata": mapping(patch, "metadata") | _guard(meta)}
    return Write(description, kind, meta.namespace, meta.name, Method.MERGE_PATCH, guarded, pause)


def create(description: str, kind: Kind, body: Json) -> Write:
    """Its name is its guard: a second one is refused."""
    return Write(description, kind, body["metadata"]["namespace"], body["metadata"]["name"], Method.CREATE, body)


def amend(description: str, copy: Workflow, patch: Json) -> Write:
    body = {"sha256": digest(copy.raw), "patch": patch}
    return Write(f"{description}, in the archived copy", Kind.WORKFLOW, copy.namespace, copy.name, Method.AMEND, body)


def digest(manifest: bytes) -> str:
    """A copy's resourceVersion does not change with it."""
    return hashlib.sha256(manifest).hexdigest()


def delete(description: str, kind: Kind, meta: Meta, pause: float = 0, grace_seconds: int | None = None) -> Write:
    """With a grace period of 0, the server does not wait for a kubelet to confirm that the containers have stopped."""
    options: Json = {"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": "Background"}
    options |= {} if grace_seconds is None else {"gracePeriodSeconds": grace_seconds}
    guarded = options | {"preconditions": _guard(meta)}
    return Write(description, kind, meta.namespace, meta.name, Method.DELETE, guarded, pause)


def drop_finalizer(kind: Kind, meta: Meta, *finalizers: str) -> Write:
    operations: list[Json] = [
        {"op": "test", "path": "/metadata/uid", "value": meta.uid},
        {"op": "replace", "path": "/metadata/resourceVersion", "value": meta.resource_version},
    ]
    # From the end, so that each index still holds.
    for index in sorted(map(meta.finalizers.index, set(finalizers)), reverse=True):
        entry = f"/metadata/finalizers/{index}"
        operations += [{"op": "test", "path": entry, "value": meta.finalizers[index]}, {"op": "remove", "path": entry}]
    description = f"Remove the finalizer {', '.join(finalizers)}"
    return Write(description, kind, meta.namespace, meta.name, Method.JSON_PATCH, operations)


def nodes_patch(workflow: Workflow, changes: Mapping[str, Json]) -> Json:
    """The part of a status patch that sets these fields on these nodes, in the form that the nodes are stored in."""
    if not changes:
        return {}
    if workflow.status.nodes:
        return {"nodes": dict(changes)}
    nodes = msgspec.json.decode(unpack(workflow.status.compressed_nodes))
    for node_id, fields in changes.items():
        cleared = {name for name, value in fields.items() if value is None}
        nodes[node_id] = {name: value for name, value in (nodes[node_id] | fields).items() if name not in cleared}
    return {"compressedNodes": pack(msgspec.json.encode(nodes))}


def timestamp(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _guard(meta: Meta) -> Json:
    return {"uid": meta.uid, "resourceVersion": meta.resource_version}
