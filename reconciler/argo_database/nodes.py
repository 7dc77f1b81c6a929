"""Argo's table of offloaded nodes. It is asked on the way of every read of a cluster, so it gives up early."""

import threading
from collections import OrderedDict

from reconciler.argo import MAX_UNPACKED_BYTES
from reconciler.argo_database.session import ArgoDatabaseError, RowError, Session
from reconciler.conf import DatabaseAddress
from reconciler.utils import clock

_QUERY_SECONDS = 5
_REST_SECONDS = 15.0
_CACHE_BYTES = 32 * 1024 * 1024


class NodeTable:
    """For any number of threads."""

    def __init__(self, address: DatabaseAddress, table: str, cluster_name: str) -> None:
        self._session = Session(address, _QUERY_SECONDS)
        self._table = table
        self._cluster_name = cluster_name
        self._lock = threading.Lock()
        self._cache: OrderedDict[str, tuple[str, bytes]] = OrderedDict()  # by UID, the version that was last read
        self._cached_bytes = 0
        self._failure = ""
        self._resting_until = 0.0
        self._is_name_right = False

    def read(self, uid: str, version: str) -> bytes:
        """The nodes as JSON. A version is a hash of them, so what is cached never goes out of date."""
        with self._lock:
            if (cached := self._cache.get(uid)) and cached[0] == version:
                self._cache.move_to_end(uid)
                return cached[1]
            if clock.monotonic() < self._resting_until:
                raise ArgoDatabaseError(self._failure)
            try:
                nodes = self._fetch_insisting(uid, version)
            except RowError:
                raise
            except ArgoDatabaseError as error:
                self._failure = str(error)
                self._resting_until = clock.monotonic() + _REST_SECONDS
                raise
            self._remember(uid, version, nodes)
            return nodes

    def _fetch_insisting(self, uid: str, version: str) -> bytes:
        """A connection that has lain idle may have been closed by the other end, which shows at once."""
        began = clock.monotonic()
        was_connected = self._session.is_connected
        try:
            return self._fetch(uid, version)
        except ArgoDatabaseError:
            if not was_connected or self._session.is_connected or clock.monotonic() - began > 1:
                raise
        return self._fetch(uid, version)

    def _fetch(self, uid: str, version: str) -> bytes:
        where = "clustername = %s AND uid = %s AND version = %s"
        query = self._session.documents(self._table, "nodes", where, MAX_UNPACKED_BYTES)
        rows = self._session.ask(query, [self._cluster_name, uid, version])
        if not rows:
            if not self._is_name_right:
                self._session.check_cluster_name(self._table, self._cluster_name)
            raise RowError(
                f"Argo's table {self._table} lacks this version of the nodes; if that lasts, check that "
                "REFLOAT_ARGO_DATABASE_URL and REFLOAT_ARGO_OFFLOAD_TABLE name what this cluster's controller uses."
            )
        self._is_name_right = True
        if rows[0][2] is None:
            raise RowError(
                f"The nodes are larger than the limit of {MAX_UNPACKED_BYTES >> 20} MiB, or than the database "
                "will send; look at the run in Argo Server."
            )
        return bytes(rows[0][2])

    def _remember(self, uid: str, version: str, nodes: bytes) -> None:
        self._cached_bytes += len(nodes) - len(self._cache.pop(uid, ("", b""))[1])
        self._cache[uid] = (version, nodes)
        while self._cached_bytes > _CACHE_BYTES and len(self._cache) > 1:
            self._cached_bytes -= len(self._cache.popitem(last=False)[1][1])
