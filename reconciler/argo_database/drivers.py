"""What differs between PostgreSQL and MySQL: how to connect, how to ask without writing, and what an error means."""

import os
import socket
import ssl
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import Enum, auto
from typing import Any

from reconciler import RefloatError
from reconciler.conf import DatabaseAddress, require

_PURPOSE = "Reading Argo's database"
_TLS_MODES = ("disable", "prefer", "require", "verify-ca", "verify-full")
_MYSQL_OPTIONS = ("sslmode", "sslrootcert", "sslcert", "sslkey")

Rows = Sequence[tuple[Any, ...]]


class Fault(Enum):
    LOGIN = auto()
    RIGHTS = auto()
    SCHEMA = auto()
    DATA = auto()  # of one row
    OTHER = auto()


class Postgres:
    bytes_of = "convert_to({}::text, 'UTF8')"
    seconds_of = "extract(epoch FROM {})::float8"
    row_version = "xmin::text"
    evaluate_once = "OFFSET 0"  # or the planner would write a document out anew for each mention of it
    nul_stand_in = b"ARGO_POSTGRES_NULL_REPLACEMENT"

    def __init__(self, address: DatabaseAddress, seconds: int) -> None:
        self._address = address
        self._seconds = seconds
        self._library = require("psycopg", "postgresql", _PURPOSE)

    def connect(self) -> Any:
        options = self._address.for_libpq() | {"connect_timeout": min(self._seconds, 10), "client_encoding": "UTF8"}
        connection = self._library.connect(self._library.conninfo.make_conninfo(**options), prepare_threshold=None)
        # By transaction, not by session: behind a pooler, Argo's controller would inherit a session's settings.
        connection.read_only = True
        return connection

    def ask(self, connection: Any, query: str, values: Sequence[object]) -> Rows:
        with _cut_after(self._seconds + 1, connection.fileno()), connection.transaction():
            connection.execute(f"SET LOCAL statement_timeout = {self._seconds * 1000}")
            with connection.cursor(binary=True) as cursor:
                return list(cursor.execute(query, values))

    def fault_of(self, error: Exception) -> Fault | None:
        """None for an error that is not the database's."""
        if not isinstance(error, self._library.Error | UnicodeError):
            return None
        state = getattr(error, "sqlstate", None) or ""
        if "password" in str(error) and not state:  # libpq gives no code before the session has begun
            return Fault.LOGIN
        if state == "42501":
            return Fault.RIGHTS
        return {"42": Fault.SCHEMA, "22": Fault.DATA, "54": Fault.DATA, "XX": Fault.DATA}.get(state[:2], Fault.OTHER)


class MySql:
    bytes_of = "CAST({} AS BINARY)"
    seconds_of = "UNIX_TIMESTAMP({})"
    row_version = "''"
    evaluate_once = ""
    nul_stand_in = b""

    def __init__(self, address: DatabaseAddress, seconds: int) -> None:
        self._address = address
        self._seconds = seconds
        self._library = require("pymysql", "mysql", _PURPOSE)
        self._tls = _mysql_tls(dict(address.options))

    def connect(self) -> Any:
        return self._library.connect(
            host=self._address.host,
            port=self._address.port,
            database=self._address.database,
            user=self._address.user,
            password=self._address.password.encode(),
            connect_timeout=min(self._seconds, 10),
            read_timeout=self._seconds,
            write_timeout=self._seconds,
            charset="utf8mb4",
            autocommit=True,
            **self._tls,
        )

    def ask(self, connection: Any, query: str, values: Sequence[object]) -> Rows:
        with connection.cursor() as cursor:
            cursor.execute("START TRANSACTION READ ONLY")
            cursor.execute(query, values)
            rows = list(cursor)
        connection.rollback()
        return rows

    def fault_of(self, error: Exception) -> Fault | None:
        if not isinstance(error, self._library.Error | OSError | UnicodeError | RuntimeError):
            return None
        codes = {
            Fault.LOGIN: (1045, 1698),
            Fault.RIGHTS: (1044, 1142, 1143),
            Fault.SCHEMA: (1054, 1146),
            Fault.DATA: (1153, 1301, 3140, 3142, 3157),
        }
        return next((fault for fault, known in codes.items() if error.args and error.args[0] in known), Fault.OTHER)


def _mysql_tls(options: dict[str, str]) -> dict[str, Any]:
    """The options have libpq's names and meanings, so that both engines take the same."""
    mode = options.get("sslmode", "verify-full" if "sslrootcert" in options else "require" if options else "prefer")
    if options.keys() - _MYSQL_OPTIONS or mode not in _TLS_MODES:
        raise RefloatError(
            f"REFLOAT_ARGO_DATABASE_URL has an option that MySQL does not take; use {', '.join(_MYSQL_OPTIONS)}, "
            f"with sslmode one of {', '.join(_TLS_MODES)}."
        )
    if mode in ("disable", "prefer"):
        return {"ssl_disabled": mode == "disable"}
    try:
        context = ssl.create_default_context(cafile=options.get("sslrootcert"))
        if "sslcert" in options:
            context.load_cert_chain(options["sslcert"], options.get("sslkey"), password="")
    except (OSError, ValueError) as error:
        raise RefloatError(
            f"A certificate or key in REFLOAT_ARGO_DATABASE_URL cannot be read ({error}); check its path."
        ) from None
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # which the certificates that MySQL makes for itself fail
    context.check_hostname = mode == "verify-full"
    if mode == "require" and "sslrootcert" not in options:
        context.verify_mode = ssl.CERT_NONE
    return {"ssl": context}


@contextmanager
def _cut_after(seconds: float, descriptor: int) -> Iterator[None]:
    """libpq would wait for ever on a server that has stopped answering."""

    def cut() -> None:
        with suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)

    with socket.socket(fileno=os.dup(descriptor)) as line:
        timer = threading.Timer(seconds, cut)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
