"""Write every run, incident, audit record and user to one file, which `refloat archive import` reads back.

It holds whole workflows, with their parameter values. A name that ends in .gz is compressed.
"""

import gzip
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from reconciler.commands.terminal import progress_bar, say
from reconciler.conf.settings import Settings
from reconciler.db.setup import open_database
from reconciler.errors import RefloatError
from reconciler.utils.phrases import count


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="where to write it, or - for standard output")
    parser.add_argument("--force", action="store_true", help="replace FILE if it exists")


def run(options: Namespace, settings: Settings) -> int:
    open_database(settings)
    from reconciler.archive.export import export

    if options.file == "-":
        export(sys.stdout.buffer.write, lambda done, total: None)
        sys.stdout.buffer.flush()
        return 0
    path = Path(options.file)
    if path.exists() and not (options.force and path.is_file()):
        step = "pass --force to replace it" if path.is_file() else "name a file, or - for standard output"
        raise RefloatError(f"{path} exists; {step}.")
    try:
        with _whole_or_not_at_all(path) as file, progress_bar("Exporting") as show:
            counts = export(file.write, show)
    except OSError as error:
        raise RefloatError(f"{path} cannot be written ({error.strerror}); name another place.") from None
    say(f"Wrote {count(counts['run'], 'run')} and {count(counts['action'], 'audit record')} to {path}.")
    return 0


@contextmanager
def _whole_or_not_at_all(path: Path) -> Iterator[Any]:
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("xb") as file:
            if path.suffix == ".gz":
                with gzip.GzipFile(path.stem, "wb", 3, file) as compressed:
                    yield compressed
            else:
                yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
