"""One read-only connection, made on need. Its errors say what to do, and never show the password."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from reconciler import RefloatError
from reconciler.argo_database.drivers import Fault, MySql, Postgres, Rows
from reconciler.conf import POSTGRESQL, DatabaseAddress
from reconciler.utils import quoted, shortened

_SETTING = "REFLOAT_ARGO_DATABASE_URL"
_SENTENCES = {
    Fault.LOGIN: "refused the login ({}); check the user and the password in " + _SETTING,
    Fault.RIGHTS: "refused to be read ({}); grant this user SELECT on Argo's tables",
    Fault.SCHEMA: "does not have the schema of Argo 3.4 to 4.1 ({}); check that it is the database that the "
    "controller's `persistence` settings name",
    Fault.DATA: "could not send a row ({}); look at it with the database's own client",
    Fault.OTHER: "could not be read ({}); check that it is up, and the address in " + _SETTING,
}


class ArgoDatabaseError(RefloatError):
    pass


class RowError(ArgoDatabaseError):
    """One row cannot be had. That says nothing of the others."""


class Session:
    """For one thread at a time. No query takes much longer than `seconds`."""

    def __init__(self, address: DatabaseAddress, seconds: int) -> None:
        self.address = address
        self.driver = (Postgres if address.engine == POSTGRESQL else MySql)(address, seconds)
        self._connection: Any = None

    @property
    def is_connected(self) -> bool:
        return self._connection is not None

    def documents(self, table: str, column: str, where: str, largest: int) -> str:
        """A query for each row's UID, the size of its JSON column, and that column unless it is over `largest`."""
        document = self.driver.bytes_of.format(column)
        once = self.driver.evaluate_once
        return (
            f"SELECT uid, length(document), CASE WHEN length(document) <= {largest} THEN document END "
            f"FROM (SELECT uid, {document} AS document FROM {table} WHERE {where} {once}) AS chosen"
        )

    def ask(self, query: str, values: Sequence[object] = ()) -> Rows:
        try:
            self._connection = self._connection or self.driver.connect()
            return self.driver.ask(self._connection, query, values)
        except Exception as error:
            self.close()
            if not (fault := self.driver.fault_of(error)):
                raise
            # PostgreSQL goes on to quote the query.
            detail = shortened(self.address.without_password(error).partition(" LINE 1:")[0], 300)
            sentence = f"Argo's database {self.address} {_SENTENCES[fault].format(detail)}."
            raise (RowError if fault is Fault.DATA else ArgoDatabaseError)(sentence) from None

    def check_cluster_name(self, table: str, name: str) -> None:
        """Under a wrong name a table is merely empty, which would pass for "nothing to read"."""
        if self.ask(f"SELECT 1 FROM {table} WHERE clustername = %s LIMIT 1", [name]):
            return
        if others := [row[0] for row in self.ask(f"SELECT DISTINCT clustername FROM {table} ORDER BY 1 LIMIT 50")]:
            raise ArgoDatabaseError(
                f'Argo\'s table {table} has no rows of the cluster name "{name}", only of {quoted(others)}; '
                "set REFLOAT_ARGO_CLUSTER_NAME to the controller's `persistence.clusterName`."
            )

    def close(self) -> None:
        connection = self._connection
        self._connection = None
        if connection:
            with suppress(Exception):  # it may be broken already
                connection.close()
