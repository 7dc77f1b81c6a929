"""Which runs, and which steps, are repetitions of one another."""

import hashlib
import re

import msgspec

from reconciler.argo.objects import Json, Node, Workflow, mapping, mappings, text
from reconciler.argo.spec.templates import calls_in

WHOLE_RUN = ""  # in place of a step's path
_LONGEST_PATH = 253
# Argo takes the brackets out of a loop's item, so the first closing one ends it.
_INDEXES = re.compile(r"\([^()]*\)|\[\d+\]")
_SUFFIX = re.compile(r"-(?:\d+|[a-z\d]{5})$")


def series_of(workflow: Workflow) -> str:
    """Return the key that a run shares with the others of its cron, its template, or its inline spec."""
    if workflow.cron:
        source: object = ("cron", workflow.cron)
    elif workflow.template_name:
        source = ("template", workflow.template_name, text(workflow.effective_spec.get("entrypoint")))
    else:
        shapes = [_shape(template) for template in mappings(workflow.spec.get("templates"))]
        source = ("inline", workflow.meta.generate_name, text(workflow.spec.get("entrypoint")), sorted(shapes))
    return _key(workflow.namespace, source)


def series_of_cron(namespace: str, name: str) -> str:
    return _key(namespace, ("cron", name))


def series_name(workflow: Workflow) -> str:
    inline = workflow.meta.generate_name.rstrip("-") or _SUFFIX.sub("", workflow.name)
    return workflow.cron or workflow.template_name or inline


def step_path(workflow: Workflow, node: Node) -> str:
    """Name a step alike in every run, loop item, attempt and round of a recursion."""
    names = _INDEXES.sub("", node.name.removeprefix(workflow.name)).split(".")
    path = ".".join(dict.fromkeys(filter(None, names)))
    template = node.template_ref.template if node.template_ref else node.template_name
    return (path or template or "main")[-_LONGEST_PATH:]


def image_of(template: Json | None) -> str:
    return text((mapping(template, "container") or mapping(template, "script")).get("image"))


def _shape(template: Json) -> tuple[str, str, list[str]]:
    """Leave out values, resources and the image's tag, since a job stays the same job when they change."""
    place, _, name = image_of(template).partition("@")[0].rpartition("/")
    calls = [text(call.get("name")) for call in calls_in(template)]
    return text(template.get("name")), f"{place}/{name.partition(':')[0]}", calls


def _key(namespace: str, source: object) -> str:
    return hashlib.blake2s(msgspec.json.encode((namespace, source)), digest_size=8).hexdigest()
