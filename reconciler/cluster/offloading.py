"""A cluster whose workflows come with their offloaded nodes. It needs no database of Refloat's."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec

from reconciler.argo import Kind, Node, UnreadableError, decode, offloaded, with_nodes
from reconciler.argo_database.nodes import NodeTable
from reconciler.argo_database.session import ArgoDatabaseError
from reconciler.cluster.interface import Cluster, Event, Listing, Parse, Query
from reconciler.conf import DatabaseAddress, Settings


class ClusterWithNodes:
    """When the nodes cannot be had, the workflow comes as the cluster has it, and so they count as unknown."""

    def __init__(self, cluster: Cluster, address: DatabaseAddress, settings: Settings) -> None:
        self.identity = cluster.identity
        self._cluster = cluster
        self._table = NodeTable(address, settings.argo_offload_table, settings.argo_cluster_name)
        self.problems: dict[str, str] = {}  # by UID, why the nodes were not read

    def filled(self, raw: bytes) -> bytes:
        if not (workflow := offloaded(raw)):
            return raw
        uid = workflow.metadata.uid
        try:
            nodes = self._table.read(uid, workflow.status.offload_node_status_version)
            decode(nodes, dict[str, Node])  # or a bad row would make the whole workflow unreadable
            raw = with_nodes(raw, msgspec.json.format(nodes, indent=-1))
        except UnreadableError as error:
            self.problems[uid] = f"The nodes in Argo's database are not readable ({error}); look at their row."
        except ArgoDatabaseError as error:
            self.problems[uid] = str(error)
        else:
            self.problems.pop(uid, None)
        return raw

    def get(self, kind: Kind, namespace: str, name: str) -> bytes | None:
        raw = self._cluster.get(kind, namespace, name)
        return self.filled(raw) if raw and kind is Kind.WORKFLOW else raw

    def watch(
        self, kind: Kind, namespace: str, version: str, labels: str = "", name: str = "", seconds: int = 0
    ) -> Iterator[Event]:
        for event in self._cluster.watch(kind, namespace, version, labels, name, seconds):
            if kind is not Kind.WORKFLOW:
                yield event
                continue
            yield replace(event, raw=self.filled(event.raw))
            if event.type == "DELETED" and (gone := offloaded(event.raw)):
                self.problems.pop(gone.metadata.uid, None)

    def list(self, kind: Kind, namespace: str, labels: str = "", parse: Parse = bytes) -> Listing:
        return self._cluster.list(kind, namespace, labels, self._filling(kind, parse))

    def list_cached(self, kind: Kind, namespace: str, query: Query, parse: Parse = bytes) -> Listing:
        return self._cluster.list_cached(kind, namespace, query, self._filling(kind, parse))

    def _filling(self, kind: Kind, parse: Parse) -> Parse:
        return (lambda raw: parse(self.filled(raw))) if kind is Kind.WORKFLOW else parse

    def __getattr__(self, name: str) -> Any:
        """The rest of the interface returns no workflow, so the cluster answers it."""
        return getattr(self._cluster, name)


def why_nodes_are_unknown(cluster: Cluster | None, uid: str) -> str:
    if isinstance(cluster, ClusterWithNodes):
        return cluster.problems.get(uid, "Argo's database has none; look at the run in Argo Server.")
    return "Set REFLOAT_ARGO_DATABASE_URL to read them from Argo's database."
