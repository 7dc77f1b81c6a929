"""What differs between a run that failed and the last one that succeeded."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import msgspec

from reconciler.argo.analysis.identity import identity_of
from reconciler.argo.objects import Json, Node, Pod, Workflow, mapping, mappings, text
from reconciler.argo.spec.templates import all_templates, template_of
from reconciler.argo.timing.series import image_of, step_path
from reconciler.utils import shortened

_DEEPEST = 12
_MASK = "masked-"


@dataclass(frozen=True)
class Difference:
    what: str  # image, parameter, template or node
    name: str
    before: str  # empty for what was not there
    after: str

    def __str__(self) -> str:
        return f"{self.what} {self.name}: {self.before or '(none)'} -> {self.after or '(none)'}"


@dataclass(frozen=True)
class Side:
    workflow: Workflow
    pods: Mapping[str, Pod]  # by node ID

    def image_of(self, node: Node) -> str:
        """The pod's, where that was seen: a template may name its image through a parameter."""
        main = self.pods[node.id].container("main") if node.id in self.pods else None
        return main.image if main else ""

    def host_of(self, node: Node) -> str:
        return node.host_node_name or (self.pods[node.id].host if node.id in self.pods else "")


def differences(good: Side, bad: Side, failed: Node | None) -> Iterator[Difference]:
    """Yield those of the failed step first. Masked values cannot be compared, and are left out."""
    step = step_path(bad.workflow, failed) if failed else ""
    alike = [
        node for node in good.workflow.nodes.values() if node.type == "Pod" and step_path(good.workflow, node) == step
    ]
    own = template_of(bad.workflow, failed) if failed else None
    image = ("", "")
    if failed and alike:
        image = (good.image_of(alike[0]), bad.image_of(failed))
        image = image if all(image) else (image_of(template_of(good.workflow, alike[0])), image_of(own))
        if image[0] != image[1]:
            yield Difference("image", step, *image)
    for path, before, after in _changed(_parameters(good.workflow), _parameters(bad.workflow), ""):
        yield Difference("parameter", path, before, after)
    ours = _templates(bad.workflow)
    first = {name: ours[name] for name in [text(mapping(own).get("name"))] if name in ours}
    for path, before, after in _changed(_templates(good.workflow), first | ours, ""):
        if (before, after) != image:
            yield Difference("template", path, before, after)
    hosts = sorted(filter(None, {good.host_of(node) for node in alike}))
    if failed and hosts and (host := bad.host_of(failed)) and host not in hosts:
        yield Difference("node", step, shortened(", ".join(hosts)), host)


def template_differences(before: Workflow, after: Workflow) -> Iterator[Difference]:
    return (Difference("template", *change) for change in _changed(_templates(before), _templates(after), ""))


def spec_differences(before: Json, after: Json, path: str = "") -> Iterator[Difference]:
    return (Difference("template", *change) for change in _changed(before, after, path))


def _parameters(workflow: Workflow) -> Json:
    return identity_of(workflow).parameters


def _templates(workflow: Workflow) -> Json:
    return {name: template for template in all_templates(workflow) if (name := text(template.get("name")))}


def _changed(before: object, after: object, path: str, depth: int = _DEEPEST) -> Iterator[tuple[str, str, str]]:
    before = _by_name(before)
    after = _by_name(after)
    if depth and isinstance(before, dict) and isinstance(after, dict):
        for key in after | before:
            yield from _changed(before.get(key), after.get(key), f"{path}.{key}" if path else key, depth - 1)
    elif before != after and _MASK not in _shown(before) + _shown(after):
        yield shortened(path), _shown(before), _shown(after)


def _by_name(value: object) -> object:
    """Tasks, variables and the like are told apart by name, so that one more does not shift the rest."""
    entries = mappings(value)
    names = [text(entry.get("name")) for entry in entries]
    is_named = isinstance(value, list) and len(entries) == len(value) == len(set(filter(None, names))) > 0
    return dict(zip(names, entries, strict=True)) if is_named else value


def _shown(value: object) -> str:
    return "" if value is None else shortened(value if isinstance(value, str) else msgspec.json.encode(value).decode())
