"""Suspend steps that wait for a person, and what they ask."""

from dataclasses import dataclass

from reconciler.argo.objects import Json, Node, Workflow, mapping, mappings, text


@dataclass(frozen=True)
class Question:
    """An output that a suspend step wants supplied. These fields are the keys of its JSON."""

    name: str
    description: str
    choices: tuple[str, ...]
    default: str | None


def waiting_steps(workflow: Workflow) -> list[Node]:
    return [node for node in workflow.live_nodes if node.type == "Suspend" and node.phase == "Running"]


def supplied_outputs(node: Node) -> list[Json]:
    outputs = mappings(mapping(node.outputs).get("parameters"))
    return [output for output in outputs if mapping(output, "valueFrom").get("supplied") is not None]


def questions_of(node: Node) -> list[Question]:
    """As in Argo's UI, the input of the same name describes an output."""
    inputs = _inputs_of(node)
    return [_question(output, inputs.get(text(output.get("name")), {})) for output in supplied_outputs(node)]


def context_of(node: Node) -> dict[str, str]:
    """Return the inputs that are only there to be read."""
    asked = {question.name for question in questions_of(node)}
    return {name: _written(entry.get("value", "")) for name, entry in _inputs_of(node).items() if name not in asked}


def _inputs_of(node: Node) -> dict[str, Json]:
    return {text(entry.get("name")): entry for entry in mappings(mapping(node.inputs).get("parameters"))}


def _question(output: Json, described: Json) -> Question:
    listed = described.get("enum") or output.get("enum")
    choices = tuple(map(_written, listed)) if isinstance(listed, list) else ()
    # An input's value can be the JSON that lists its choices.
    offered = (described.get("value"), described.get("default"), mapping(output, "valueFrom").get("default"))
    defaults = (_written(value) for value in offered if value is not None)
    default = next((value for value in defaults if value in choices or not choices), None)
    description = text(described.get("description") or output.get("description"))
    return Question(text(output.get("name")), description, choices, default)


def _written(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
