"""Separates outputs that were pasted with no `---` between them, which YAML sees as one mapping."""

from typing import Any

from reconciler.dumps.errors import Fault

# A key (None for the merge key), its value and its line.
Entry = tuple[str | None, Any, int]

HEADER_KEYS = {"apiVersion", "kind", "metadata"}
OPENING_KEYS = HEADER_KEYS | {"items"}


def repeated_key(key: str, line: int) -> Fault:
    return Fault(
        f"the key {key[:60]!r} appears twice", "remove one, or put `---` between separate objects", lines_in=line
    )


def split_outputs(entries: list[Entry]) -> list[list[Entry]]:
    """Splits only between whole outputs. Any other repeated key is left in place, to be reported."""
    outputs: list[list[Entry]] = []
    current: list[Entry] = []
    seen: set[str | None] = set()
    for entry in entries:
        if entry[0] in OPENING_KEYS and entry[0] in seen:
            cut = _start_of_next_output(current, entry[0])
            outputs.append(current[:cut])
            current = current[cut:]
            seen = {key for key, _, _ in current}
        current.append(entry)
        seen.add(entry[0])
    if current:
        outputs.append(current)
    keys = [{key for key, _, _ in output} for output in outputs]
    return outputs if all(map(_are_separate_outputs, keys, keys[1:])) else [entries]


def _start_of_next_output(entries: list[Entry], repeated: str | None) -> int:
    # When only one of two outputs has a header, the second starts a few keys before the first repeat.
    keys = [key for key, _, _ in entries]
    if repeated in ("metadata", "items"):
        for index, key in enumerate(keys):
            if key in OPENING_KEYS - {"metadata"}:
                before = set(keys[:index])
                if before >= {"metadata", "spec"} or before >= {"metadata", "items"}:
                    return index
    return len(entries)


def _are_separate_outputs(first: set[str | None], second: set[str | None]) -> bool:
    is_second_metadata_of_first = first <= HEADER_KEYS and "kind" not in second
    return _is_whole(first) and _is_whole(second) and not is_second_metadata_of_first


def _is_whole(keys: set[str | None]) -> bool:
    return "items" in keys or keys >= HEADER_KEYS or keys >= {"metadata", "spec"}
