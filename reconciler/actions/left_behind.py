"""The file that lists artifacts which stay in storage once their workflow, their only record, is gone."""

import os
import threading
from pathlib import Path

import msgspec

from reconciler import RefloatError
from reconciler.plans import LeftBehind

_appending = threading.Lock()


def save(home: Path, left_behind: LeftBehind) -> None:
    """On disk before it returns, since the write that follows cannot be undone."""
    path = home / left_behind.file
    try:
        path.parent.mkdir(exist_ok=True)
        with _appending, path.open("ab") as file:
            file.write(b"".join(msgspec.json.encode(record) + b"\n" for record in left_behind.records))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise RefloatError(
            f"Nothing was changed, since {path} cannot be written ({error.strerror}); fix that first."
        ) from None
