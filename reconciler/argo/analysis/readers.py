"""Which later steps read a step's outputs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from reconciler.argo.objects import Json, Node, Workflow, mapping, mappings, text
from reconciler.argo.spec.templates import all_templates, call_name, calls_of, template_of

_PART = r"""(?:\??\.([\w-]+)|\[\\?["']([\w-]+)\\?["']\])"""
_REFERENCE = re.compile(rf"\b(steps|tasks|workflow)((?:{_PART}){{2,4}})")


@dataclass(frozen=True)
class OutputRead:
    reader: str  # a step's name, or what else reads it
    section: str  # parameters, artifacts, result or exitCode; empty when the outputs are read as a whole
    name: str


def reads_of(workflow: Workflow, node: Node) -> list[OutputRead]:
    found = [*_reads_beside(workflow, node), *_reads_of_globals(workflow, node)]
    return list(dict.fromkeys(found))


def _reads_beside(workflow: Workflow, node: Node) -> Iterator[OutputRead]:
    if not (boundary := workflow.boundary_of(node)):
        return
    calls = calls_of(workflow, boundary)
    own = call_name(node)
    readers = {name: _without_optional_artifacts(call) for name, call in calls.by_name.items()}
    readers[f"the outputs of {boundary.label}"] = _without_optional_artifacts(
        {"arguments": mapping(calls.template, "outputs")}
    )
    for reader, part in readers.items():
        for scope, step, field, *rest in _references(part):
            if scope != "workflow" and step == own and field == "exitCode":
                yield OutputRead(reader, field, field)
            elif scope != "workflow" and step == own and field == "outputs":
                is_named = rest[:1] == ["result"] or len(rest) == 2
                yield OutputRead(reader, rest[0], rest[-1]) if is_named else OutputRead(reader, "", "")


def _reads_of_globals(workflow: Workflow, node: Node) -> Iterator[OutputRead]:
    outputs = mapping(template_of(workflow, node), "outputs")
    exported = {
        (section, text(output.get("globalName"))): text(output.get("name"))
        for section in ("parameters", "artifacts")
        for output in mappings(outputs.get(section))
        if output.get("globalName")
    }
    for template in all_templates(workflow) if exported else ():
        for scope, field, *rest in _references(template):
            if (
                (scope, field) == ("workflow", "outputs")
                and len(rest) == 2
                and (name := exported.get((rest[0], rest[1])))
            ):
                yield OutputRead(f"template {text(template.get('name'))}", rest[0], name)


def _without_optional_artifacts(call: Json) -> Json:
    arguments = mapping(call, "arguments")
    required = [artifact for artifact in mappings(arguments.get("artifacts")) if not artifact.get("optional")]
    # An inline template's references are to its own steps.
    return call | {"arguments": arguments | {"artifacts": required}, "inline": None}


def _references(part: Json) -> Iterator[list[str]]:
    """Yield the parts of each, whether it is written with dots or with brackets."""
    for found in _REFERENCE.finditer(msgspec.json.encode(part).decode()):
        yield [found[1], *(dotted or bracketed for dotted, bracketed in re.findall(_PART, found[2]))]
