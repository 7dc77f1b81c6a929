"""Opening the data folder and its database, which every command that stores something does first."""

import os
import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reconciler.errors import RefloatError

SECRET_KEY_FILE = "secret-key"


def open_database(home: Path) -> None:
    """Make the folder, set Django up and migrate. Several processes may do so at once."""
    os.environ["REFLOAT_HOME"] = str(home)
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")
    os.umask(0o077)

    import django
    from django.core.files import locks
    from django.db import DatabaseError

    try:
        _make_private(home)
        with (home / "setup.lock").open("w") as lock:
            locks.lock(lock, locks.LOCK_EX)
            key = home / SECRET_KEY_FILE
            if not key.exists() or not key.read_text().strip():
                key.write_text(secrets.token_urlsafe(48))
            django.setup()
            _migrate()
    except (OSError, DatabaseError) as error:
        raise _unusable(home, error) from None


@contextmanager
def storage_faults_explained(home: Path) -> Iterator[None]:
    """A database that opened can still turn out to be read-only, full, locked or damaged."""
    try:
        yield
    except Exception as error:
        db = sys.modules.get("django.db")  # only commands that store something have loaded it
        if db and type(error) in (db.OperationalError, db.DatabaseError):
            raise _unusable(home, error) from None
        raise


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
    from django.db import connection
    from django.db.migrations.executor import MigrationExecutor

    executor = MigrationExecutor(connection)
    known = executor.loader.disk_migrations
    if any(key[0] == "reconciler" and key not in known for key in executor.loader.applied_migrations):
        raise RefloatError("The data folder was written by a newer Refloat; upgrade, or set REFLOAT_HOME to another.")
    if executor.migration_plan(targets := executor.loader.graph.leaf_nodes()):
        executor.migrate(targets)
