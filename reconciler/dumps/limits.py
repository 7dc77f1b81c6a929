"""Bounds on input. A real dump of 15,000 workflows with their pods is several hundred MB and about 20 levels deep."""

from typing import Any

from reconciler.dumps.errors import Fault

MIB = 1024 * 1024

MAX_FILE_BYTES = 2048 * MIB
MAX_DECOMPRESSED_BYTES = 2048 * MIB
# Bombs expand about 1,000-fold, and even one workflow repeated over and over stays under 300.
MAX_COMPRESSION_RATIO = 500
COMPRESSION_RATIO_APPLIES_FROM_BYTES = 32 * MIB
MAX_DEPTH = 128
# What all the YAML aliases of one dump may expand to, measured as JSON.
MAX_ALIAS_BYTES = 4 * MIB
# For all the files together, since a few bytes of `compressedNodes` can stand for a great many nodes.
MAX_WORKFLOWS = 200_000
MAX_UNPACKED_NODES = 2_000_000
MAX_UNPACKED_BYTES = 1024 * MIB
# Prose, prompts and log lines around the objects.
MAX_SKIPPED_LINES = 200_000


def describe_size(size: int) -> str:
    return f"{size // MIB:,} MiB" if size >= MIB and size % MIB == 0 else f"{size:,} bytes"


def too_deep(lines_in: int = 0) -> Fault:
    return Fault(f"the data is nested more than {MAX_DEPTH} levels deep", lines_in=lines_in)


def is_deeper_than(value: Any, depth: int) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(depth):
        if not level:
            break
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
    return bool(level)
