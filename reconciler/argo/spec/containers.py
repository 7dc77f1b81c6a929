"""A step's containers: what its template declares, and what its pod really had."""

from typing import NamedTuple

from reconciler.argo.objects import Json, Node, Pod, Workflow, mapping, mappings, text
from reconciler.argo.spec.templates import template_of

MAIN = "main"


class StepFacts(NamedTuple):
    image: str = ""
    resources: str = ""  # in words
    host: str = ""


def step_facts(workflow: Workflow, node: Node, pod: Pod | None) -> StepFacts:
    if node.type not in ("Pod", "Container"):
        return StepFacts()
    name = node.name.rpartition(".")[2] if node.type == "Container" else MAIN
    image, resources = container_as_run(workflow, node, pod, name)
    return StepFacts(image, _in_words(resources), node.host_node_name or (pod.host if pod else ""))


def containers_of(template: Json | None) -> dict[str, Json]:
    """By the names that they have in the pod."""
    template = mapping(template)
    lists = (
        mapping(template, "containerSet").get("containers"),
        template.get("sidecars"),
        template.get("initContainers"),
    )
    named = {text(container.get("name")): container for listed in lists for container in mappings(listed)}
    main = mapping(template, "container") or mapping(template, "script")
    return {MAIN: main} | named if main else named


def container_as_run(workflow: Workflow, node: Node, pod: Pod | None, name: str = MAIN) -> tuple[str, Json]:
    """Return its image and resources. The pod's come first, since a template may take them from parameters."""
    declared = containers_of(template_of(workflow, node)).get(name, {})
    seen = pod.container(name) if pod else None
    return (seen and seen.image) or text(declared.get("image")), (seen and seen.resources) or mapping(
        declared, "resources"
    )


def _in_words(resources: Json) -> str:
    """Such as "memory 2Gi (requests 1Gi), cpu requests 500m"."""
    limits = mapping(resources, "limits")
    requests = mapping(resources, "requests")

    def amount(name: str) -> str:
        if name not in limits:
            return f"requests {requests[name]}"
        return f"{limits[name]}" + (
            f" (requests {requests[name]})" if requests.get(name, limits[name]) != limits[name] else ""
        )

    return ", ".join(f"{name} {amount(name)}" for name in sorted(limits | requests))
