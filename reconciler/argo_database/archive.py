"""Argo's table of archived workflows. Only columns that every version from 3.4 to 4.1 has are read."""

import hashlib
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from reconciler.argo_database.session import RowError, Session

TABLE = "argo_archived_workflows"
_PAGE = 2000
_LARGE = 8 * 1024 * 1024
# The columns hold the controller's or the server's local time, in a zone that is not recorded.
_WIDEST_ZONE_SECONDS = 14 * 3600
_YEAR_9000 = 221_845_392_000


class Key(NamedTuple):
    uid: str
    namespace: str
    name: str
    phase: str
    ended_by: datetime | None  # no earlier than the true end
    mark: int  # changes when the run is archived again

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name} ({self.uid})"


class Row(NamedTuple):
    key: Key
    size: int
    document: bytes | None  # None if it is larger than was asked for, or there is a problem
    problem: str = ""


class Archive:
    def __init__(self, session: Session, cluster_name: str, namespaces: Sequence[str]) -> None:
        self._session = session
        self._driver = session.driver
        self._cluster_name = cluster_name
        self._scope = "clustername = %s" + (f" AND namespace IN ({_places(namespaces)})" if namespaces else "")
        self._scope_values = [cluster_name, *namespaces]

    def check(self) -> None:
        self._session.ask(f"SELECT uid, namespace, name, phase, startedat, finishedat, workflow FROM {TABLE} LIMIT 0")
        self._session.check_cluster_name(TABLE, self._cluster_name)

    def count(self) -> int:
        return int(self._session.ask(f"SELECT count(*) FROM {TABLE} WHERE {self._scope}", self._scope_values)[0][0])

    def pages(self) -> Iterator[list[Key]]:
        """By primary key, each page in a transaction of its own, so that none holds up the database's clean-up."""
        started, finished = map(self._driver.seconds_of.format, ("startedat", "finishedat"))
        columns = f"uid, namespace, name, phase, {finished}, {started}, {self._driver.row_version}"
        query = f"SELECT {columns} FROM {TABLE} WHERE {self._scope} AND uid {{}} %s ORDER BY uid LIMIT {_PAGE}"
        rows = self._session.ask(query.format(">="), [*self._scope_values, ""])
        while rows:
            yield [Key(row[0], row[1], row[2], row[3], _ended_by(row[4]), _mark(row[3:])) for row in rows]
            rows = self._session.ask(query.format(">"), [*self._scope_values, rows[-1][0]])

    def fetch(self, keys: Sequence[Key], largest: int) -> list[Row]:
        """Of a document over `largest` bytes, only the size comes. A row that Argo has since deleted is left out."""
        by_uid = {key.uid: key for key in keys}
        query = self._session.documents(TABLE, "workflow", f"clustername = %s AND uid IN ({_places(keys)})", largest)
        try:
            found = self._session.ask(query, [self._cluster_name, *by_uid])
        except RowError as error:
            if len(keys) == 1:
                return [Row(keys[0], 0, None, str(error))]
            return self.fetch(keys[: len(keys) // 2], largest) + self.fetch(keys[len(keys) // 2 :], largest)
        if largest > _LARGE:
            self._session.close()  # libpq would keep a buffer of that size
        return [self._row(by_uid[uid], size, document) for uid, size, document in found]

    def _row(self, key: Key, size: int | None, document: bytes | None) -> Row:
        if size is None:
            return Row(key, 0, None, "the database sent no document; it may be larger than max_allowed_packet")
        if document and self._driver.nul_stand_in:  # jsonb cannot hold that character
            document = document.replace(self._driver.nul_stand_in, rb"\u0000")
        return Row(key, size, document)


def _places(values: Sequence[object]) -> str:
    return ", ".join(["%s"] * len(values))


def _ended_by(seconds: float | None) -> datetime | None:
    if not seconds or not 0 < seconds < _YEAR_9000:
        return None
    return datetime.fromtimestamp(int(seconds) + _WIDEST_ZONE_SECONDS, UTC)


def _mark(values: Sequence[object]) -> int:
    return int.from_bytes(hashlib.blake2b(repr(values).encode(), digest_size=8).digest(), signed=True)
