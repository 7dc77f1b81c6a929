"""What tells one run from another, beyond its name."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from reconciler.argo.objects import Json, Pod, Workflow, keys, mapping, mappings, text
from reconciler.argo.spec.containers import containers_of
from reconciler.argo.spec.templates import all_templates
from reconciler.utils import shortened

LONGEST_KEYWORD = 200
LONGEST_KEYWORDS = 4000
_MOST_HOSTS = 20


@dataclass(frozen=True)
class RunIdentity:
    """These fields are the keys of its JSON."""

    title: str
    description: str
    creator: str
    kubeflow_name: str
    parameters: dict[str, str]
    labels: dict[str, str]  # without Argo's own


def identity_of(workflow: Workflow) -> RunIdentity:
    meta = workflow.meta
    # A mask in place of a title would only be noise.
    annotations = {} if workflow.status.is_masked else meta.annotations
    creator = next(filter(None, map(meta.labels.get, keys.CREATORS)), "")
    return RunIdentity(
        title=annotations.get(keys.TITLE, ""),
        description=annotations.get(keys.DESCRIPTION, ""),
        creator=creator.replace(".at.", "@"),  # as Argo spells an address in a label
        kubeflow_name=annotations.get(keys.KUBEFLOW_NAME, ""),
        parameters={
            name: value_of(entry) for name, entry in parameters_in(workflow.effective_spec, workflow.spec).items()
        },
        labels={key: value for key, value in sorted(meta.labels.items()) if not keys.is_argos(key)},
    )


def parameters_in(*specs: Json) -> dict[str, Json]:
    """By name. A later spec's fields win."""
    found: dict[str, Json] = {}
    for entry in (entry for spec in specs for entry in mappings(mapping(spec, "arguments").get("parameters"))):
        name = text(entry.get("name"))
        found[name] = found.get(name, {}) | entry
    return found


def value_of(parameter: Json) -> str:
    value = parameter.get("value", parameter.get("default"))
    if value is None and (source := mapping(parameter, "valueFrom", "configMapKeyRef")):
        return f"(key {source.get('key')} of ConfigMap {source.get('name')})"
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def keywords_of(workflow: Workflow, pods: Iterable[Pod], hides_values: bool) -> str:
    """Return what a search finds it by, in lower case. What matters least comes last, to be cut off."""
    identity = identity_of(workflow)
    hides_values |= workflow.status.is_masked
    words = [] if hides_values else [identity.title, identity.kubeflow_name]
    words += [identity.creator, *(f"{key}={value}" for key, value in identity.labels.items())]
    words += [name if hides_values else f"{name}={value}" for name, value in identity.parameters.items()]
    declared = (container for template in all_templates(workflow) for container in containers_of(template).values())
    containers = [(text(container.get("image")), mapping(container, "resources")) for container in declared]
    containers += [(main.image, main.resources) for pod in pods if (main := pod.container("main"))]
    words += sorted({image for image, _ in containers if "{{" not in image})
    amounts = (mapping(resources, side) for _, resources in containers for side in ("limits", "requests"))
    words += sorted({f"{name}={amount}" for side in amounts for name, amount in side.items()})
    words += islice(dict.fromkeys(filter(None, (node.host_node_name for node in workflow.nodes.values()))), _MOST_HOSTS)
    return " ".join(shortened(word[: 2 * LONGEST_KEYWORD], LONGEST_KEYWORD) for word in words if word).lower()
