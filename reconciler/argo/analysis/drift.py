"""How a run's stored spec differs from what its template gives today.

Under `templateReferencing: Secure` the controller makes this comparison on every pass, and refuses the run on a
difference. It compares Go structures; this compares JSON, so some differences prove nothing.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from reconciler.argo.case import Case
from reconciler.argo.fleet.fleet import template_reference
from reconciler.argo.objects import Json, Template, Workflow
from reconciler.argo.spec.joining import Interleaved, is_empty, joined, keyed
from reconciler.argo.spec.quantities import quantity

_NOT_COMPARED = ("shutdown", "suspend")  # the controller copies these over before it compares
_ZEROS = (0, "0")  # and False. Go drops these from some fields, and adds them to others
_INSIDE_A_TEMPLATE = re.compile(r"templates\[[^\]]*\]\.")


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
    may_differ: bool = False  # it has been edited at some time, and differs in a way that proves nothing

    @property
    def is_seen(self) -> bool:
        return self.is_deleted or bool(self.changes)


def drift_of(case: Case) -> Drift | None:
    """None when the controller is known not to compare this run with its template."""
    workflow = case.workflow
    reference = template_reference(workflow)
    stored = workflow.status.stored_spec
    # Any value of `suspend` makes the controller skip the comparison.
    if not reference or not stored or workflow.spec.get("suspend") is not None:
        return None
    controller = case.fleet.controller_of(workflow)
    if controller and not controller.is_secure:
        return None
    kind, (namespace, name) = reference
    template = case.fleet.templates.get((namespace, name))
    if template is None:
        known = case.fleet.knows(kind, namespace)
        return Drift(name, is_deleted=known, is_template_known=known)

    defaults = controller.default_spec if controller else {}
    # The version is unknown, so a change counts only if it is one in both ways of joining arguments.
    mixed, whole = (
        _changes(stored, defaults, template.spec, workflow.spec, whole=is_whole) for is_whole in (False, True)
    )
    changes = [option for path, option in mixed.items() if path in whole and not _is_only_a_zero(option)]
    is_original = _is_original(template, workflow)
    if controller is None:  # what only the stored spec has may come from defaults that were not seen
        changes = [e for e in changes if e.after is not None or (not is_original and _INSIDE_A_TEMPLATE.match(e.path))]
    if is_original or _gained_nothing(template, workflow):  # what only it has are then fields that Argo does not know
        from_others = _changes(stored, defaults, workflow.spec, whole=False)
        changes = [change for change in changes if change.before is not None or change.path in from_others]
    return Drift(name, changes=tuple(changes), may_differ=bool(mixed or whole) and not is_original)


def _is_original(template: Template, workflow: Workflow) -> bool:
    created = template.meta.creation_timestamp
    submitted = workflow.meta.creation_timestamp
    return bool(template.meta.generation == 1 and created and submitted and created <= submitted)


def _gained_nothing(template: Template, workflow: Workflow) -> bool:
    written = template.last_written_at
    submitted = workflow.meta.creation_timestamp
    return bool(written and submitted and written < submitted)


def _is_only_a_zero(change: Change) -> bool:
    sides = (change.before, change.after)
    return None in sides and all(is_empty(side, _ZEROS) for side in sides)


def _changes(stored: Json, *specs: Json, whole: bool) -> dict[str, Change]:
    found = _differences(stored, joined(*specs, whole_arguments=whole), "")
    return {difference.path: difference for difference in found if difference.path not in _NOT_COMPARED}


def _differences(before: Any, after: Any, path: str) -> Iterator[Change]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _differences(before.get(key), after.get(key), f"{path}.{key}" if path else key)
    elif before is None and isinstance(after, dict):  # even an empty one, such as `retryStrategy: {}`, can count
        yield Change(path, None, after)
    elif is_empty(before) or is_empty(after):
        if not (is_empty(before) and is_empty(after)):
            yield Change(path, None if is_empty(before) else before, None if is_empty(after) else after)
    elif isinstance(before, list) and isinstance(after, list):
        yield from _list_differences(before, after, path)
    elif _canonical(before, path) != _canonical(after, path):
        yield Change(path, before, after)


def _list_differences(before: list[Any], after: list[Any], path: str) -> Iterator[Change]:
    field = path.rpartition(".")[2]
    old = keyed(before, field)
    new = keyed(after, field)
    if not (old and new):
        old, new = ({str(index): item for index, item in enumerate(items)} for items in (before, after))
    old_order = [key for key in old if key in new]
    new_order = [key for key in new if key in old]
    if old_order != new_order and not isinstance(after, Interleaved):
        yield Change(path, old_order, new_order)
    for key in old | new:
        yield from _differences(old.get(key), new.get(key), f"{path}[{key}]")


def _canonical(value: Any, path: str) -> object:
    written = str(value).lower() if isinstance(value, bool) else str(value)
    is_quantity = "resources." in path.lower() or path.endswith((".sizeLimit", ".divisor"))
    if is_quantity and (amount := quantity(written)) is not None:
        return amount
    return written
