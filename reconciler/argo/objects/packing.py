"""`status.compressedNodes`, where Argo puts the nodes of a workflow that would not fit in etcd."""

import base64
import binascii
import gzip
import io
import zlib
from typing import BinaryIO

from reconciler.argo.objects.decoding import UnreadableError
from reconciler.argo.objects.sizes import TooLargeError, require_modest

MAX_UNPACKED_BYTES = 256 * 1024 * 1024
_CHUNK = 1024 * 1024


def unpack(compressed_nodes: str) -> bytes:
    import brotli
    import zstandard

    try:
        packed = base64.b64decode(compressed_nodes)
        if packed.startswith(b"\x1f\x8b"):
            nodes = _read(gzip.GzipFile(fileobj=io.BytesIO(packed)))
        elif packed.startswith(b"\x28\xb5\x2f\xfd"):
            nodes = _read(zstandard.ZstdDecompressor().stream_reader(packed))
        else:  # brotli has no magic bytes
            nodes = brotli.Decompressor().process(packed, output_buffer_limit=MAX_UNPACKED_BYTES + 1)
    except (binascii.Error, ValueError, OSError, EOFError, zlib.error, zstandard.ZstdError, brotli.error) as error:
        raise UnreadableError(f"compressedNodes is not gzip, zstd or brotli data ({error})") from None
    if len(nodes) > MAX_UNPACKED_BYTES:
        raise TooLargeError(f"compressedNodes unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MiB")
    require_modest(nodes)
    return bytes(nodes)


def pack(nodes: bytes) -> str:
    """Always gzip, which every Argo version reads."""
    return base64.b64encode(gzip.compress(nodes, mtime=0)).decode()


def _read(stream: io.BufferedIOBase | BinaryIO) -> bytearray:
    data = bytearray()
    while len(data) <= MAX_UNPACKED_BYTES and (chunk := stream.read(_CHUNK)):
        data += chunk
    return data
