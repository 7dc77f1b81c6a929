"""Undoes compression and text encodings, so that the rest of the reader sees only UTF-8."""

import gzip
import io
import json
import re
import zlib

from reconciler.dumps import limits
from reconciler.dumps.errors import EXPORT_AGAIN, DumpError, NotADumpError

GZIP_MAGIC = b"\x1f\x8b"
SNIFFED_BYTES = 1024
COLOUR_CODE = re.compile(rb"\x1b\[[0-9;]*[mK]")


def too_large(source: str, limit: int, verb: str = "is larger than") -> DumpError:
    return DumpError(
        f"{source} {verb} the limit of {limits.describe_size(limit)}; export one namespace or workflow at a time."
    )


def to_utf8(data: bytes, source: str, max_bytes: int | None) -> bytes:
    file_limit = limits.MAX_FILE_BYTES if max_bytes is None else max_bytes
    if len(data) > file_limit:
        raise too_large(source, file_limit)
    if data.startswith(GZIP_MAGIC):
        data = _decompress(data, source, limits.MAX_DECOMPRESSED_BYTES if max_bytes is None else max_bytes)
    if (encoding := json.detect_encoding(data)).startswith("utf-16"):
        try:
            data = data.decode(encoding).encode()
        except UnicodeDecodeError:
            raise DumpError(f"{source} is UTF-16 text that is damaged or cut off; {EXPORT_AGAIN}.") from None
    if b"\0" in data[:SNIFFED_BYTES]:
        raise NotADumpError(f"{source} is a binary file, not YAML or JSON; unpack it, or {EXPORT_AGAIN}.")
    # Neither format allows a raw escape character, so this cannot touch the text inside an object.
    if b"\x1b" in data:
        data = COLOUR_CODE.sub(b"", data)
    return data if b"\n" in data else data.replace(b"\r", b"\n")


def _decompress(data: bytes, source: str, limit: int) -> bytes:
    packed = io.BytesIO(data)
    unpacked = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=packed) as stream:
            while chunk := stream.read(limits.MIB):
                unpacked.write(chunk)
                size = unpacked.tell()
                if size > limit:
                    raise too_large(source, limit, "decompresses to more than")
                if size > max(
                    limits.COMPRESSION_RATIO_APPLIES_FROM_BYTES, limits.MAX_COMPRESSION_RATIO * packed.tell()
                ):
                    raise DumpError(
                        f"{source} decompresses to more than {limits.MAX_COMPRESSION_RATIO} times its size, "
                        "which no real dump does; if you trust it, unpack it with gunzip first."
                    )
    except (OSError, EOFError, zlib.error):
        raise DumpError(f"{source} is a gzip file that is damaged or cut off; copy or download it again.") from None
    return unpacked.getvalue()
