"""Taking in files: exports, and what kubectl or argo printed."""

import io
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from reconciler import RefloatError
from reconciler.archive import intake
from reconciler.archive.export_lines import Line, is_export, lines_of
from reconciler.archive.restore import restore
from reconciler.conf import Settings
from reconciler.dumps import Dump, read_paths
from reconciler.dumps.cases import markers_in, take_stock

Progress = Callable[[int, int | None], None]


def import_files(
    paths: Sequence[str],
    cluster_id: Callable[[], int],
    settings: Settings,
    namespaces: Sequence[str],
    tally: intake.Tally,
    progress: Progress,
) -> None:
    """An export names its own clusters, so `cluster_id` is called only for a dump."""
    others = []
    for path in paths:
        with _opened(path) as stream:
            if not (stream and is_export(stream)):
                others.append(path)
            elif namespaces:
                raise RefloatError(f"{path} is an export, which is taken in whole; leave out -n.")
            else:
                source = "standard input" if path == "-" else path
                restore(_reported(stream, source, progress), source, tally)
    if others:
        _import_dumps(read_paths(others), cluster_id, settings, namespaces, tally, progress)


@contextmanager
def _opened(path: str) -> Iterator[io.BufferedReader | None]:
    """None for what cannot be looked into. The reader of dumps then takes it, or says what is wrong with it."""
    if path == "-":
        stream = sys.stdin.buffer if sys.stdin and not sys.stdin.isatty() else None
        yield stream if isinstance(stream, io.BufferedReader) else None
    elif os.access(path, os.R_OK) and Path(path).is_file():
        with Path(path).open("rb") as file:
            yield file
    else:
        yield None


def _reported(stream: io.BufferedReader, source: str, progress: Progress) -> Iterator[tuple[int, Line | str]]:
    size = os.fstat(stream.fileno()).st_size if stream.seekable() else 0
    for number, line in lines_of(stream, source):
        if number % intake.BATCH == 0:
            progress(number, number * size // stream.tell() if size else None)
        yield number, line


def _import_dumps(
    dumps: list[Dump],
    cluster_id: Callable[[], int],
    settings: Settings,
    namespaces: Sequence[str],
    tally: intake.Tally,
    progress: Progress,
) -> None:
    for dump in dumps:
        if any(marker.is_masked for marker in markers_in([dump])):
            raise RefloatError(
                f"{dump.source} is masked, so a retry would run on false values; dump it with --unmasked."
            )
    arrivals = [
        intake.Arrival(case.workflow, case.pods)
        for case in take_stock(dumps, settings, complete=False)[0].cases()
        if not namespaces or case.workflow.namespace in namespaces
    ]
    into = cluster_id()
    for start in range(0, len(arrivals), intake.BATCH):
        intake.take_in(into, arrivals[start : start + intake.BATCH], settings, tally)
        progress(min(len(arrivals), start + intake.BATCH), len(arrivals))
