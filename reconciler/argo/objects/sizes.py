"""How large one workflow may be. Parsed, a node takes hundreds of bytes, however few it was written in."""

from reconciler.argo.objects.decoding import UnreadableError

MAX_NODES = 200_000
MAX_OBJECTS = 1_500_000
MAX_VALUES = 10_000_000


class TooLargeError(UnreadableError):
    pass


def require_modest(document: bytes | bytearray) -> None:
    """Refuse before parsing. Braces and commas within strings count too, since telling them apart costs as much."""
    if len(document) <= MAX_OBJECTS:
        return
    objects = document.count(b"{")
    if objects > MAX_OBJECTS:
        raise TooLargeError(f"it has more than the limit of {MAX_OBJECTS:,} JSON objects")
    if objects + document.count(b"[") + document.count(b",") > MAX_VALUES:
        raise TooLargeError(f"it has more than the limit of {MAX_VALUES:,} JSON values")


def require_few_nodes(nodes: int) -> None:
    if nodes > MAX_NODES:
        raise TooLargeError(f"it has {nodes:,} nodes, more than the limit of {MAX_NODES:,}")
