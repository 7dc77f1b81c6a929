"""`--metrics-file`: the metrics after one pass, for node_exporter's textfile collector."""

import os
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from reconciler import RefloatError
from reconciler.cli import warn
from reconciler.conf import Settings
from reconciler.db.setup import open_database
from reconciler.monitoring import gauges, metrics


def with_metrics_file(path: Path, settings: Settings, one_pass: Callable[[], int]) -> int:
    """A pass that fails writes the file too, or the last good one would go on saying that all is well."""
    status = 2
    try:
        status = one_pass()
    finally:
        try:
            _replace(path, _text(settings, status))
        except OSError as error:
            warn(f"The metrics cannot be written to {path} ({error.strerror}); check --metrics-file.")
            status = 2
    return status


def _text(settings: Settings, status: int) -> bytes:
    try:
        open_database(settings)  # the pass may not have got that far
    except RefloatError:
        found = [gauges.gauge("refloat_database_up", {(): 0})]
    else:
        found = metrics.collect()
    return gauges.as_text([*found, gauges.gauge("refloat_pass_exit_status", {(): status})])


def _replace(path: Path, text: bytes) -> None:
    path = Path(os.path.realpath(path))
    if path.exists() and not path.is_file():
        raise OSError(0, "it is not a regular file")
    draft = path.with_name(f".refloat-{secrets.token_hex(6)}.tmp")  # node_exporter reads only *.prom
    try:
        draft.write_bytes(text)
        draft.chmod(0o644)  # it runs as another user, and Refloat's own files are private
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()
