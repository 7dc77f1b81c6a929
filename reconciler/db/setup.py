"""Opening the data folder and its database, which every command that stores something does first."""

import atexit
import os
import secrets
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any
from weakref import WeakSet

from django.apps import apps
from django.conf import settings as django_settings
from django.core.files import locks
from django.db import DEFAULT_DB_ALIAS, DatabaseError, OperationalError, connection, connections
from django.db.backends.signals import connection_created
from django.db.migrations.executor import MigrationExecutor
from django.dispatch import receiver

from reconciler import RefloatError
from reconciler.conf import DatabaseAddress, Settings, require

SECRET_KEY_FILE = "secret-key"
DATABASE_FILE = "refloat.sqlite3"
_OLD_SQLITE = "Refloat needs SQLite 3.35 or later, with FTS5; use a newer Python, or PostgreSQL."
# Every query is small and has an index. By its defaults PostgreSQL would scan, compile or start workers for some.
_PLANNER = "SET random_page_cost = 1.1; SET jit = off; SET max_parallel_workers_per_gather = 0"
_MIGRATION_LOCK = 0x7265666D


def database_settings(settings: Settings) -> dict[str, Any]:
    """Return the entry for Django's DATABASES."""
    if not (address := settings.database_url):
        return {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": settings.home / DATABASE_FILE,
            "CONN_MAX_AGE": 600,  # a new connection reads the planner's statistics again
            "OPTIONS": {
                "transaction_mode": "IMMEDIATE",
                "timeout": 30,
                # Large pages waste less beside each run's body. What is erased is overwritten.
                "init_command": "PRAGMA page_size=16384; PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON",
            },
        }
    require("psycopg_pool", "postgresql", "REFLOAT_DATABASE_URL")  # which imports psycopg too
    return {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": address.database,
        "HOST": address.host,
        "PORT": address.port,
        "USER": address.user,
        "PASSWORD": address.password,
        "CONN_HEALTH_CHECKS": True,
        "DISABLE_SERVER_SIDE_CURSORS": True,  # they outlive a transaction, which PgBouncer does not allow for
        "OPTIONS": {
            "connect_timeout": 10,
            **dict(address.options),
            "pool": {"min_size": 1, "max_size": 60, "timeout": 10, "reconnect_timeout": 10},
        },
    }


_tuned = WeakSet[Any]()


@receiver(connection_created)
def _tune(connection: Any, **_: Any) -> None:
    """Once for each connection of the pool. PgBouncer would refuse the same as start-up options."""
    if connection.vendor == "postgresql" and connection.connection not in _tuned:
        _tuned.add(connection.connection)
        connection.connection.execute(_PLANNER)


def switch_database(settings: Settings) -> None:
    """Leave the configured database for another before either is opened, so that the demo touches no real data."""
    connections.settings.update(connections.configure_settings({DEFAULT_DB_ALIAS: database_settings(settings)}))
    connections[DEFAULT_DB_ALIAS] = connections.create_connection(DEFAULT_DB_ALIAS)


def open_database(settings: Settings) -> None:
    """Make the data folder, and migrate. Several processes may do so at once."""
    os.umask(0o077)
    if not settings.database_url and sqlite3.sqlite_version_info < (3, 35):
        raise RefloatError(_OLD_SQLITE)
    try:
        _make_private(settings.home)
        with (settings.home / "setup.lock").open("w") as lock:
            locks.lock(lock, locks.LOCK_EX)
            key = settings.home / SECRET_KEY_FILE
            if not key.exists() or not key.read_text().strip():
                key.write_text(secrets.token_urlsafe(48))
            django_settings.SECRET_KEY = key.read_text().strip()
            with _alone_on(settings.database_url) if settings.database_url else nullcontext():
                atexit.register(_close)
                _migrate()
                if settings.database_url:
                    _share_the_key()
    except OSError as error:
        raise _unusable(settings.home, error) from None
    except DatabaseError as error:
        raise _database_fault(settings, error) from None


def exists(settings: Settings) -> bool:
    return bool(settings.database_url) or (settings.home / DATABASE_FILE).exists()


def open_known_database(settings: Settings) -> None:
    """A pause that went into a new, empty data folder would hold nothing back."""
    if not exists(settings):
        raise RefloatError(
            f"Refloat has not run with the data folder {settings.home}; set REFLOAT_HOME to the one it uses."
        )
    open_database(settings)


@contextmanager
def _alone_on(address: DatabaseAddress) -> Iterator[None]:
    """Keep other replicas from migrating. It also says why a connection fails, where a pool would only time out."""
    psycopg = require("psycopg", "postgresql", "REFLOAT_DATABASE_URL")
    try:
        # It is the transaction's, since behind PgBouncer a session's lock would stay with the server's connection.
        with psycopg.connect(**address.for_libpq()) as lock:
            lock.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            lock.execute("SELECT pg_advisory_xact_lock(%s)", [_MIGRATION_LOCK])
            yield
    except psycopg.Error as error:
        raise _server_fault(address, error) from None


def _share_the_key() -> None:
    """Replicas have only the database in common, and a session must hold on each."""
    shared = apps.get_model("access.SecretKey").objects
    django_settings.SECRET_KEY = shared.get_or_create(pk=1, defaults={"value": secrets.token_urlsafe(48)})[0].value


def _close() -> None:
    """SQLite's last connection moves its log into the file, so that a copy of that file alone is whole."""
    connection.close()


@contextmanager
def storage_faults_explained(settings: Settings) -> Iterator[None]:
    """A database that opened can still turn out to be read-only, full, locked or damaged."""
    try:
        yield
    except DatabaseError as error:
        if type(error) in (OperationalError, DatabaseError):
            raise _database_fault(settings, error) from None
        raise


def _database_fault(settings: Settings, error: Exception) -> RefloatError:
    if "no such module: fts5" in str(error):
        return RefloatError(_OLD_SQLITE)
    if "database is locked" in str(error):
        return RefloatError(
            f"Another program has kept the database in {settings.home} locked; wait for it to end, and try again."
        )
    return _server_fault(settings.database_url, error) if settings.database_url else _unusable(settings.home, error)


def _server_fault(address: DatabaseAddress, error: Exception) -> RefloatError:
    cause = address.without_password(error)
    return RefloatError(f"The database {address} cannot be used ({cause}); check REFLOAT_DATABASE_URL and the server.")


def _unusable(home: Path, error: Exception) -> RefloatError:
    cause = "it is not a folder" if isinstance(error, FileExistsError) else getattr(error, "strerror", None) or error
    return RefloatError(f"The data folder {home} cannot be used ({cause}); set REFLOAT_HOME to a writable one.")


def _make_private(home: Path) -> None:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = home.stat()
    if not status.st_mode & 0o222:
        raise PermissionError(0, "it is read-only")
    is_ours = not hasattr(os, "geteuid") or status.st_uid == os.geteuid()
    # A folder that is shared on purpose, such as /tmp or a pod's volume, is left as it is. The files are private.
    if status.st_mode & 0o077 and is_ours and not status.st_mode & stat.S_ISVTX:
        home.chmod(stat.S_IMODE(status.st_mode) & 0o700)


def _migrate() -> None:
    executor = MigrationExecutor(connection)
    known = executor.loader.disk_migrations
    if any(key[0] == "reconciler" and key not in known for key in executor.loader.applied_migrations):
        raise RefloatError("The database was written by a newer Refloat; upgrade, or use another data folder.")
    if executor.migration_plan(targets := executor.loader.graph.leaf_nodes()):
        executor.migrate(targets)
