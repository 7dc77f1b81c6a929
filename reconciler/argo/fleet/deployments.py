"""What a Deployment says of the workflow controller that it runs."""

from reconciler.argo.fleet.controller_config import LEASE_PREFIX, STOCK_NAME
from reconciler.argo.objects import Json, Plain, mapping, mappings, text

NO_ELECTION = "LEADER_ELECTION_DISABLE"


def config_name(deployment: Plain) -> str:
    return flags_of(controller_in(deployment)).get("configmap") or STOCK_NAME


def managed_by(deployment: Plain) -> str | None:
    """The one namespace that it manages, nothing for all, or None when a variable stands in its place."""
    flags = flags_of(controller_in(deployment))
    # Argo ignores --managed-namespace without --namespaced.
    is_namespaced = flags.get("namespaced", "false").lower() not in ("false", "f", "0")
    managed = (flags.get("managed-namespace") or deployment.meta.namespace) if is_namespaced else ""
    return None if "$(" in managed else managed


def elects_a_leader(deployment: Plain) -> bool:
    """Otherwise any Lease is a leftover. Argo's Helm chart turns election off for a single replica."""
    variables = mappings(controller_in(deployment).get("env"))
    return not any((variable.get("name"), variable.get("value")) == (NO_ELECTION, "true") for variable in variables)


def controller_in(deployment: Plain) -> Json:
    """Empty when the Deployment only has a name like a controller's."""
    for container in mappings(mapping(deployment.spec, "template", "spec").get("containers")):
        marks = [text(container.get("name")), text(container.get("image")), *_words(container)[:1]]
        if any(LEASE_PREFIX in mark for mark in marks):
            return container
    return {}


def _words(container: Json) -> list[str]:
    lists = (container.get(key) for key in ("command", "args"))
    return [text(word) for words in lists if isinstance(words, list) for word in words]


def flags_of(container: Json) -> dict[str, str]:
    flags = {}
    words = _words(container)
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            flags[name] = value if equals else "true" if name == "namespaced" else following
    return flags
