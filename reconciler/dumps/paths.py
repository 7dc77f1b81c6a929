"""Reads dumps from files, folders and standard input."""

import io
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from reconciler.dumps import limits
from reconciler.dumps.encoding import too_large
from reconciler.dumps.errors import DumpError, NotADumpError
from reconciler.dumps.reader import Dump, read_bytes

STDIN = "standard input"
DUMP_SUFFIXES = {".json", ".jsonl", ".ndjson", ".yaml", ".yml"}
OTHER_SUFFIXES = {
    *(".csv", ".html", ".log", ".md", ".pdf", ".rst", ".tsv", ".xml", ".docx", ".xlsx"),
    *(".bat", ".css", ".go", ".js", ".ps1", ".py", ".pyc", ".sh", ".sql", ".tf", ".toml", ".tpl"),
    *(".gif", ".jpeg", ".jpg", ".mov", ".mp4", ".png", ".svg", ".webp"),
    *(".7z", ".bz2", ".db", ".exe", ".sqlite3", ".tar", ".tgz", ".xz", ".zip", ".zst"),
}


def read_paths(paths: Sequence[str]) -> list[Dump]:
    """Returns one dump for each file, in the order given. `-` is standard input."""
    dumps: list[Dump] = []
    for path in paths:
        try:
            if path == "-":
                dumps.append(_read_stdin())
            elif not path:
                raise DumpError("One of the paths is empty; name a file or a folder, or `-` for standard input.")
            elif Path(path).is_dir():
                dumps += _read_folder(path)
            else:
                dumps.append(_read_file(path))
        except OSError as error:
            raise _explain(error, STDIN if path == "-" else path) from None
    return dumps


def _read_stdin() -> Dump:
    if sys.stdin is None or sys.stdin.isatty():
        raise DumpError(
            "Nothing is piped to standard input; pipe `kubectl get workflows,pods -o json` into it, or name a file."
        )
    return read_bytes(_read_stream(sys.stdin.buffer, STDIN), STDIN)


def _read_file(path: str) -> Dump:
    with Path(path).open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size > limits.MAX_FILE_BYTES:
            raise too_large(path, limits.MAX_FILE_BYTES)
        # Pipes report no size.
        return read_bytes(file.read() if size else _read_stream(file, path), path)


def _read_stream(stream: BinaryIO, source: str) -> bytes:
    content = io.BytesIO()
    while chunk := stream.read(limits.MIB):
        content.write(chunk)
        if content.tell() > limits.MAX_FILE_BYTES:
            raise too_large(source, limits.MAX_FILE_BYTES)
    return content.getvalue()


def _read_folder(folder: str) -> list[Dump]:
    dumps = []
    for file in _candidate_files(Path(folder), visited=set()):
        try:
            dumps.append(_read_file(str(file)))
        except NotADumpError:
            # A .txt file, or one with no extension, may be a dump or may be notes.
            if _suffix(file) in DUMP_SUFFIXES:
                raise
    if not dumps:
        raise DumpError(f"{folder} has no YAML or JSON dumps in it; check the path, or name the files themselves.")
    return dumps


def _candidate_files(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from _candidate_files(entry, visited)
        elif entry.is_file():
            if _suffix(entry) not in OTHER_SUFFIXES:
                yield entry
        elif _suffix(entry) in DUMP_SUFFIXES and not entry.exists():
            raise DumpError(f"{entry} is a broken symbolic link; repair or remove it.")


def _suffix(file: Path) -> str:
    return Path(file.name.lower().removesuffix(".gz")).suffix


def _explain(error: OSError, path: str) -> DumpError:
    source = error.filename or path
    if isinstance(error, FileNotFoundError):
        return DumpError(f"{source} does not exist; check the path.")
    if isinstance(error, PermissionError):
        return DumpError(f"{source} cannot be read (permission denied); give your user read access to it.")
    return DumpError(f"{source} cannot be read ({error.strerror or error}); check the path and try again.")
