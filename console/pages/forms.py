"""An action's parameters, from a page's form and back into it.

A field is `param-NAME`. If it opens with what holds now, `was-NAME` says so, and leaving it changes nothing.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from django.http import QueryDict

from reconciler.actions.definition import BaseDefinition, Input, pairs_in

_PREFIX = "param-"


@dataclass(frozen=True)
class Field:
    input: Input
    value: str

    @property
    def is_long(self) -> bool:
        return self.input.kind == "pairs" or "\n" in self.value + self.input.present

    @property
    def choices(self) -> tuple[tuple[str, str], ...]:
        """A value that a link gave stays chosen, although the list lacks it."""
        known = self.input.choices
        return known if not known or self.value in dict(known) else ((self.value, self.value), *known)


def typed_in(definition: BaseDefinition, *forms: QueryDict) -> dict[str, str]:
    """Return the fields that were filled in or changed. A later form's win, and `argument` is the first field."""
    typed: dict[str, str] = {}
    for form in forms:
        if argument := form.get("argument", "").strip():
            typed |= dict.fromkeys(list(definition.fields)[:1], argument)
        for name in (key.removeprefix(_PREFIX) for key in form if key.startswith(_PREFIX)):
            value = _with_plain_newlines(form.get(_PREFIX + name, ""))
            is_entry = "." in name  # its value is the user's own, and may be empty or begin with a space
            typed[name] = value if is_entry else value.strip()
            if typed[name] == _with_plain_newlines(form.get(f"was-{name}", "")) or not (is_entry or typed[name]):
                del typed[name]
    return typed


def arguments_of(definition: BaseDefinition, typed: Mapping[str, str]) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    for name, value in typed.items():
        parameter, is_entry, key = name.partition(".")
        if not definition.holds_values(name):
            arguments[name] = value
        else:
            entries = {key: value} if is_entry else pairs_in(filter(str.strip, value.split("\n")))
            arguments[parameter] = arguments.get(parameter, {}) | entries
    return arguments


def typed_again(arguments: Mapping[str, Any]) -> dict[str, str]:
    """Return stored parameters as a form with `plain_inputs` shows them."""
    return {
        name: "\n".join(f"{key}={entry}" for key, entry in value.items()) if isinstance(value, dict) else str(value)
        for name, value in arguments.items()
        if value
    }


def fields_of(inputs: Iterable[Input], typed: Mapping[str, str]) -> list[Field]:
    return [Field(asked, typed.get(asked.name, asked.present)) for asked in inputs]


def _with_plain_newlines(value: str) -> str:
    return value.replace("\r\n", "\n")
