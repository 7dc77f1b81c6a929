"""Giving a run's parameters other values."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches

from reconciler.argo import Difference, Json, mapping, mappings, parameters_in, value_of
from reconciler.plans import NoPlanError
from reconciler.plans.changes.draft import STORED_SPEC, Draft
from reconciler.utils import listed, quoted, shortened


def set_parameters(draft: Draft, given: Mapping[str, str], template: Json) -> None:
    """`template` is the spec that the run's own is laid over."""
    spec = draft.document["spec"]
    declared = parameters_in(template, spec)
    require_known(given, declared, "parameter")
    # Argo reads a run that was made from a template from its stored copy alone.
    specs = [spec, *filter(None, [draft.status.get(STORED_SPEC)])]
    for name, value in given.items():
        choices = declared[name].get("enum")
        require_a_choice(
            name, value, [value_of({"value": item}) for item in choices] if isinstance(choices, list) else []
        )
        if value != (before := value_of(declared[name])):
            draft.differences.append(Difference("parameter", name, shortened(before), shortened(value)))
            draft.runs_code = True
            for holder in specs:
                _set(holder, name, value)


def require_known(given: Collection[str], known: Collection[str], noun: str) -> None:
    for name in given:
        if name not in known:
            guess = get_close_matches(name, known, 1)
            others = f"it has {listed(known, most=10)}." if known else "it has none."
            raise NoPlanError(
                f'It has no {noun} "{shortened(name, 80)}"; ' + (f'did you mean "{guess[0]}"?' if guess else others)
            )


def require_a_choice(name: str, value: str, choices: Collection[str]) -> None:
    """Argo does not check an enum once the run has begun."""
    if choices and value not in choices:
        raise NoPlanError(f'The value of "{name}" must be one of {quoted(choices, most=10)}.')


def _set(spec: Json, name: str, value: str) -> None:
    arguments = spec["arguments"] = mapping(spec, "arguments")
    entries = arguments["parameters"] = mappings(arguments.get("parameters"))
    if not any(entry.get("name") == name for entry in entries):
        entries.append({"name": name})
    for entry in entries:
        if entry.get("name") == name:
            entry.pop("valueFrom", None)
            entry["value"] = value
