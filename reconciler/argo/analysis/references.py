"""References to earlier steps that a step which is ready to start cannot fill in."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from reconciler.argo.analysis.agenda import ReadyCall
from reconciler.argo.objects import Json, Node, Workflow, mapping, mappings
from reconciler.argo.spec.templates import call_name, template_of

_REFERENCE = re.compile(r"(?:steps|tasks)\.([\w-]+)\.(?:outputs\.(parameters|artifacts)\.([\w-]+)|outputs\.\w+|\w+)")


@dataclass(frozen=True)
class Gap:
    reader: ReadyCall
    reference: str
    producer: Node
    is_certain: bool  # an output that was never made, and not merely a field that some versions lack


def gaps_in(workflow: Workflow, ready: list[ReadyCall]) -> list[Gap]:
    made = defaultdict(list)
    for node in workflow.nodes.values() if ready else ():
        made[node.boundary_id, call_name(node)].append(node)
    verdicts: dict[tuple[str, str], bool | None] = {}  # many tasks may read one large loop
    gaps = []
    for reader in ready:
        for match in _references(reader.call):
            key = (reader.boundary.id, match[0])
            producers = made[reader.boundary.id, match[1]]
            if producers and key not in verdicts:
                verdicts[key] = _is_missing(workflow, producers, match)
            if (is_missing := verdicts.get(key, False)) is not False:
                gaps.append(Gap(reader, match[0], producers[0], is_certain=bool(is_missing)))
    return gaps


def _references(call: Json) -> Iterator[re.Match[str]]:
    arguments = mapping(call, "arguments")
    required = [artifact for artifact in mappings(arguments.get("artifacts")) if not artifact.get("optional")]
    for part in (*mappings(arguments.get("parameters")), *required, call.get("when"), call.get("withParam")):
        if "??" not in (source := str(part)):  # an expression's own default
            yield from _REFERENCE.finditer(source)


def _is_missing(workflow: Workflow, producers: list[Node], reference: re.Match[str]) -> bool | None:
    """None when it depends on the controller's version."""
    section, name = reference.group(2, 3)
    if ".outputs." not in reference[0]:
        return None if any(node.type == "TaskGroup" for node in producers) else False
    if not section:
        return not any(node.type != "TaskGroup" and node.phase == "Succeeded" for node in producers)
    if any(output.get("name") == name for node in producers for output in mappings(mapping(node.outputs).get(section))):
        return False
    declared = mappings(mapping(template_of(workflow, producers[0]), "outputs").get(section))
    return not any(entry.get("name") == name and "default" in mapping(entry, "valueFrom") for entry in declared)
