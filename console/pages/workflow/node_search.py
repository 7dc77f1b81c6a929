"""Finding a node by anything that its panel shows. The server does it, since most of a large graph is folded away."""

from collections.abc import Collection
from itertools import islice
from typing import Any

from django.http import QueryDict

from console.graph.items import Item
from console.services.runs import Run
from console.services.shortlists import shortlist
from reconciler.argo import BAD, mapping, mappings, step_facts

_MOST_MATCHES = 20


def matches_in(run: Run, query: QueryDict, blamed: Collection[str]) -> dict[str, Any]:
    wanted = query.get("find", "").strip().casefold()
    found = [item for item in run.tree.items.values() if _is_named(wanted, item) or wanted in _words_of(run, item)]

    def rank(item: Item) -> tuple[bool, ...]:
        return item.label.casefold() != wanted, item.id not in blamed, item.phase not in BAD, bool(item.members)

    shown = shortlist(found, _MOST_MATCHES, query, rank, name="matches")
    matches = [
        (item, [ancestor.label for ancestor in islice(item.lineage(), 1, 3) if ancestor.parent]) for item in shown.items
    ]
    return {"matches": matches, "shown": shown}


def _is_named(wanted: str, item: Item) -> bool:
    """A pod's name and its node's ID end in the same hash."""
    number = wanted.rpartition("-")[2]
    is_its_pod = len(number) > 6 and item.id.endswith("-" + number)
    return wanted in item.label.casefold() or wanted in (item.id, item.phase.lower()) or is_its_pod


def _words_of(run: Run, item: Item) -> str:
    if not (node := item.node):
        return ""
    pod = run.pods.get(node.id)
    parameters = (entry for part in (node.inputs, node.outputs) for entry in mappings(mapping(part).get("parameters")))
    values = (f"{entry.get('name')}={entry.get('value', '')}" for entry in parameters)
    facts = step_facts(run.workflow, node, pod) if node.type == "Pod" else ()
    endings = (container.ending for container in (pod.containers if pod else ()) if container.exit_code)
    return " ".join([node.message, *facts, *values, *endings]).casefold()
