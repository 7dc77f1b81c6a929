"""Reading an export line by line, however it was saved."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from typing import Any

import msgspec

from reconciler import RefloatError
from reconciler.archive.tables import END, FORMAT, KIND

LONGEST_LINE = 512 * 1024 * 1024
_GZIP = b"\x1f\x8b"
_HEAD = 4096


class Line(msgspec.Struct):
    table: str
    id: int
    fields: dict[str, Any] = {}
    manifest: msgspec.Raw = msgspec.Raw(b"{}")
    pods: msgspec.Raw = msgspec.Raw(b"[]")


class _Header(msgspec.Struct):
    format: int


def is_export(stream: io.BufferedReader) -> bool:
    head = stream.peek(_HEAD)[:_HEAD]
    try:
        head = zlib.decompressobj(wbits=31).decompress(head, _HEAD) if head.startswith(_GZIP) else head
    except zlib.error:
        return False
    return f'"{KIND}"' in head.decode(json.detect_encoding(head), errors="replace").lstrip().partition("\n")[0]


def lines_of(stream: io.BufferedReader, source: str) -> Iterator[tuple[int, Line | str]]:
    """Each line's number, and its record or why it has none. A file that is cut short raises at its end."""
    cut = f"{source} is cut short or damaged. What it holds so far is stored; export it again, and import that."
    promised = None
    seen = 0
    try:
        texts = _texts(stream, source)
        _check_header(next(texts)[1], source)
        for number, text in texts:
            try:
                line = msgspec.json.decode(text, type=Line)
            except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                seen += 1
                yield number, f"it is not a record ({error})"
                continue
            if promised is not None:
                raise RefloatError(f"{source} goes on after its end, at line {number:,}; import each export by itself.")
            if line.table == END:
                promised = line.id
            else:
                seen += 1
                yield number, line
    except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeError):
        raise RefloatError(cut) from None
    if promised is None or seen < promised:
        raise RefloatError(cut)


def _texts(stream: io.BufferedReader, source: str) -> Iterator[tuple[int, str]]:
    plain: Any = gzip.GzipFile(fileobj=stream) if stream.peek(4).startswith(_GZIP) else stream
    reader = io.TextIOWrapper(plain, json.detect_encoding(plain.peek(2)), "surrogateescape")
    for number, text in enumerate(iter(lambda: reader.readline(LONGEST_LINE), ""), start=1):
        if len(text) == LONGEST_LINE:
            raise RefloatError(f"{source}, line {number:,}: it is longer than the limit of {LONGEST_LINE >> 20} MiB.")
        if not text.isspace():
            yield number, text


def _check_header(text: str, source: str) -> None:
    try:
        header = msgspec.json.decode(text, type=_Header)
    except msgspec.DecodeError:
        raise RefloatError(f"{source}: its first line is damaged; export it again.") from None
    if header.format != FORMAT:
        raise RefloatError(f"{source} is in a format that a newer Refloat wrote; upgrade to read it.")
