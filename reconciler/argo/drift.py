"""How a run's stored spec differs from what its template gives today.

Under `templateReferencing: Secure` the controller makes this comparison on every pass, and refuses the run on a
difference. It compares Go structures; this compares JSON, so it first removes what Go would not tell apart.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from reconciler.argo.case import Case
from reconciler.argo.fleet import template_reference
from reconciler.argo.resources import Template
from reconciler.argo.types import Json, mapping, mappings
from reconciler.argo.workflow import Workflow

# Lists that Kubernetes' strategic merge joins item by item, and the field that pairs the items.
_MERGE_KEYS = {
    **dict.fromkeys(("templates", "volumes", "imagePullSecrets", "parameters", "artifacts", "env"), "name"),
    "tolerations": "key",
    "hostAliases": "ip",
}
_NOT_COMPARED = ("shutdown", "suspend")  # the controller copies these over before it compares
_QUANTITY = re.compile(r"(\d{1,20}(?:\.\d{1,20})?)(m|[kMGT]|[KMGT]i)?")
_UNITS: dict[str, Decimal | int] = {"m": Decimal("0.001"), "k": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
_UNITS |= {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}


@dataclass(frozen=True)
class Change:
    path: str
    before: Any
    after: Any


@dataclass(frozen=True)
class Drift:
    template: str
    is_deleted: bool = False
    changes: tuple[Change, ...] = ()
    is_template_known: bool = True

    @property
    def is_seen(self) -> bool:
        return self.is_deleted or bool(self.changes)


def drift_of(case: Case) -> Drift | None:
    """None when the controller is known not to compare this run with its template."""
    workflow, fleet = case.workflow, case.fleet
    reference = template_reference(workflow)
    # Any value of `suspend` makes the controller skip the comparison.
    if not reference or not workflow.status.stored_spec or workflow.spec.get("suspend") is not None:
        return None
    controller = fleet.controller_of(workflow)
    if controller and not controller.is_secure:
        return None
    kind, (namespace, name) = reference
    template = fleet.templates.get((namespace, name))
    if template is None:
        known = fleet.knows(kind, namespace)
        return Drift(name, is_deleted=known, is_template_known=known)
    defaults = controller.default_spec if controller else {}
    today = _merged(_merged(defaults, template.spec), workflow.spec)
    stored = workflow.status.stored_spec
    changes = [each for each in _differences(stored, today, "") if each.path not in _NOT_COMPARED]
    if controller is None:  # what the stored spec has in addition may come from defaults that were not seen
        changes = [each for each in changes if each.after is not None or _was_edited(template, workflow)]
    if not _was_edited(template, workflow):  # then what it has in addition are fields that Argo does not know
        ours = {each.path for each in _differences(stored, _merged(defaults, workflow.spec), "") if each.before is None}
        changes = [each for each in changes if each.before is not None or each.path in ours]
    return Drift(name, changes=tuple(changes))


def _was_edited(template: Template, workflow: Workflow) -> bool:
    created, started = template.meta.creation_timestamp, workflow.status.started_at
    return not (template.meta.generation == 1 and created and started and created <= started)


def _merged(base: Any, override: Any, field: str = "") -> Any:
    if isinstance(base, dict) and isinstance(override, dict):
        if field == "hooks":
            return base | override
        return base | {key: _merged(base.get(key), value, key) for key, value in override.items()}
    below, above = _keyed(base, field), _keyed(override, field)
    if below and above:
        if field not in ("parameters", "artifacts"):
            return list(_merged(below, above).values())
        # An argument that has a value is taken whole from the most specific place.
        whole = {name: item for name, item in above.items() if field == "parameters" and len(item) > 1}
        return list((_merged(below, above) | whole).values())
    return base if _is_empty(override) else override


def _keyed(items: Any, field: str) -> Json:
    if field not in _MERGE_KEYS:
        return {}
    keyed = {str(item.get(_MERGE_KEYS[field], "")): item for item in mappings(items)}
    return keyed if isinstance(items, list) and len(keyed) == len(items) else {}


def _differences(before: Any, after: Any, path: str) -> Iterator[Change]:
    field = path.rpartition(".")[2]
    if _is_empty(before) or _is_empty(after):
        # Go drops a false or a zero in most fields, so one that is only in the template proves nothing.
        if not (_is_empty(before) and _is_empty(after, zero_too=True)):
            yield Change(path, None if _is_empty(before) else before, None if _is_empty(after) else after)
    elif isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _differences(before.get(key), after.get(key), f"{path}.{key}" if path else key)
    elif isinstance(before, list) and isinstance(after, list):
        old, new = _keyed(before, field), _keyed(after, field)
        if not (old and new):
            old, new = ({str(index): item for index, item in enumerate(items)} for items in (before, after))
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), f"{path}[{key}]")
    elif _canonical(before, path) != _canonical(after, path):
        yield Change(path, before, after)


def _is_empty(value: Any, zero_too: bool = False) -> bool:
    if isinstance(value, dict):
        return all(_is_empty(item, zero_too) for item in mapping(value).values())
    return value is None or value in ("", []) or (zero_too and value == 0)


def _canonical(value: Any, path: str) -> object:
    written = str(value).lower() if isinstance(value, bool) else str(value)
    if (".resources." in path or path.endswith(".sizeLimit")) and (quantity := _QUANTITY.fullmatch(written)):
        return Decimal(quantity[1]) * _UNITS.get(quantity[2], 1)
    return written
