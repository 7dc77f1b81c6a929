"""Finding a node by name. The server does it, since most of a large graph is folded away."""

from itertools import islice
from typing import Any

from console.graph.tree import Tree

_MOST_MATCHES = 20


def matches_in(tree: Tree, text: str) -> dict[str, Any]:
    wanted = text.strip().lower()
    found = [
        item
        for item in tree.items.values()
        if wanted in item.label.lower() or wanted in (item.id, item.phase.lower()) or _is_its_pod(wanted, item.id)
    ]
    found.sort(key=lambda item: item.label.lower() != wanted)
    shown = [
        (item, [ancestor.label for ancestor in islice(item.lineage(), 1, 3) if ancestor.parent])
        for item in found[:_MOST_MATCHES]
    ]
    return {"matches": shown, "more": len(found) - len(shown)}


def _is_its_pod(wanted: str, node_id: str) -> bool:
    """A pod's name and its node's ID end in the same hash."""
    number = wanted.rpartition("-")[2]
    return len(number) > 6 and node_id.endswith("-" + number)
