"""The spec that Argo makes of the controller's defaults, a template and a run's own spec."""

from typing import Any

from reconciler.argo.objects import Json, mappings

# Lists that Kubernetes' strategic merge joins item by item, and the field that pairs the items.
_MERGE_KEYS = {
    **dict.fromkeys(("templates", "tasks", "parameters", "artifacts", "volumes", "imagePullSecrets"), "name"),
    **dict.fromkeys(("initContainers", "sidecars", "env"), "name"),
    "hostAliases": "ip",
    "ports": "containerPort",
    "tolerations": "key",
    "volumeDevices": "devicePath",
    "volumeMounts": "mountPath",
}
_VALUE_FIELDS = ("value", "default", "valueFrom")


class Interleaved(list[Any]):
    """Items from more than one source. Their order here need not be Argo's."""


def joined(*specs: Json, whole_arguments: bool) -> Json:
    """Later specs win. Newer versions take an argument whole from one spec; older ones mix its fields."""
    result: Json = {}
    for spec in specs:
        result = _merged(result, spec, (), whole_arguments)
    return result


def keyed(items: Any, field: str) -> Json:
    """A list's items by their merge key. Empty when it has none, or the keys repeat."""
    if field not in _MERGE_KEYS:
        return {}
    found = {str(item.get(_MERGE_KEYS[field], "")): item for item in mappings(items)}
    return found if isinstance(items, list) and len(found) == len(items) else {}


def is_empty(value: Any, zeros: tuple[object, ...] = ()) -> bool:
    if isinstance(value, dict):
        return all(is_empty(item, zeros) for item in value.values())
    return value in (None, "", [], *zeros)


def _merged(base: Any, override: Any, path: tuple[str, ...], whole_arguments: bool) -> Any:
    if isinstance(base, dict) and isinstance(override, dict):
        if path == ("hooks",):
            return base | override
        return base | {
            key: _merged(base.get(key), item, (*path, key), whole_arguments) for key, item in override.items()
        }
    field = path[-1] if path else ""
    below = keyed(base, field)
    above = keyed(override, field)
    if not (below and above):
        return base if base is not None and is_empty(override) else override
    items = _merged(below, above, path, whole_arguments)
    if whole_arguments and path[0] == "arguments":
        items |= {name: item for name, item in above.items() if field == "artifacts" or _has_value(item)}
    return Interleaved(items.values())


def _has_value(parameter: Json) -> bool:
    return any(parameter.get(field) is not None for field in _VALUE_FIELDS)
