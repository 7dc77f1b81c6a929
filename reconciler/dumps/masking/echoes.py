"""Finding masked values where they turn up again: in a message, a loop's step name, a probe's path or a label."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import quote

from reconciler.argo import keys

SHORTEST = 4  # a shorter value is part of too many words
_WHOLE_WORD_BELOW = 8
# Rules follow these from one object to the next, so they stay as they are. So do times.
_STRUCTURE = frozenset(
    {"apiVersion", "kind", "uid", "resourceVersion", "namespace", "name", "generateName", "nodeName", "finalizers"}
    | {"id", "boundaryID", "children", "outboundNodes", "phase", "type", "status", "reason", "compressedNodes"}
    | {"template", "templateName", "templateScope", "entrypoint", "onExit", "depends", "dependencies", "target"}
    | {"strategy", "shutdown", "retryPolicy", "concurrencyPolicy", "schedule", "schedules", "timezone", "config"}
    | {
        "listed",
        "lookedUp",
        "cron",
        "instance",
        "parent",
        "displayName",
        "named_holders",
        "args",
        "value",
        keys.NODE_NAME,
    }
)
_TIMES = ("At", "Time", "Timestamp", "time", "_at", "since")
_ARGOS_OWN = "workflows.argoproj.io/"
_WITH_ITEMS = ("name", "displayName", keys.NODE_NAME)
_ITEM = re.compile(r"(?<=\()(\d{1,9}:)([^()]*+)")  # as in "resize(3:holiday.png)"
_UNTOUCHED = re.compile(r"(\{\{[\w. -]{1,300}\}\}|masked-[0-9a-f]{10})")

Change = Callable[[str], str]


class Echoes:
    def __init__(self, masks: dict[str, str]) -> None:
        """`masks` gives the mask of each value."""
        self._masks = {form: mask for value, mask in masks.items() for form in _forms(value) if len(form) >= SHORTEST}
        lengths = defaultdict(set)
        for value in self._masks:
            lengths[value[:SHORTEST]].add(len(value))
        self._lengths = {start: sorted(size, reverse=True) for start, size in lengths.items()}
        self._done: dict[str, str] = {}

    def hidden_in(self, document: Any) -> Any:
        """A value that is also part of a name is left alone: the name shows it anyway, and others refer to that."""
        names: dict[str, str] = {}
        _mapped(document, "", lambda text: text, lambda name: names.setdefault(name, name))
        for value in {name[start:end] for name in names for start, end in self._places(name)}:
            del self._masks[value]
        return _mapped(document, "", self._hidden, lambda name: name)

    def _hidden(self, text: str) -> str:
        if text not in self._done:
            parts = _UNTOUCHED.split(text)
            parts[::2] = map(self._replaced, parts[::2])
            self._done[text] = "".join(parts)
        return self._done[text]

    def _replaced(self, text: str) -> str:
        pieces = []
        done = 0
        for start, end in self._places(text):
            if end > done:  # one that overlaps the last has its own mask too
                pieces += [text[done:start], self._masks[text[start:end]]]
                done = end
        return "".join([*pieces, text[done:]])

    def _places(self, text: str) -> Iterator[tuple[int, int]]:
        for start in range(len(text) - SHORTEST + 1):
            for length in self._lengths.get(text[start : start + SHORTEST], ()):
                end = start + length
                is_inside_a_word = text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()
                if (
                    end <= len(text)
                    and text[start:end] in self._masks
                    and (length >= _WHOLE_WORD_BELOW or not is_inside_a_word)
                ):
                    yield start, end


def _forms(value: str) -> Iterable[str]:
    """As it is, as Go quotes it, in a URL, and as Argo writes it into a step's name."""
    quoted = json.dumps(value, ensure_ascii=False)[1:-1]
    in_a_url = quote(value[:2000], safe="", errors="replace")
    return {value, value.strip(), quoted, in_a_url, value.replace("(", "").replace(")", "")}


def _mapped(value: Any, field: str, text: Change, name: Change) -> Any:
    if isinstance(value, list):
        return [_mapped(element, field, text, name) for element in value]
    if isinstance(value, dict):
        is_free = field in ("labels", "nodeSelector")  # there the keys are the user's, whatever they are called
        return {
            key: _mapped(item, "" if is_free and not key.startswith(_ARGOS_OWN) else key, text, name)
            for key, item in value.items()
        }
    if not isinstance(value, str):
        return value
    if field in _WITH_ITEMS and "(" in value:
        name(_ITEM.sub("", value))
        return _ITEM.sub(lambda item: item[1] + text(item[2]), value)
    is_structure = field in _STRUCTURE or field.endswith(_TIMES) or field.startswith(_ARGOS_OWN)
    return name(value) if is_structure else text(value)
