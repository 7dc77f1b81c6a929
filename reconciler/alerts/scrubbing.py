"""Making a sentence that quotes a workflow fit to leave: no parameter values, and nothing that a chat would obey."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

import msgspec

from reconciler.argo import Workflow
from reconciler.rules.failures import without_numbers
from reconciler.utils import shortened

HIDDEN = "•••"
_LONGEST = 700
_FRAGMENT = 10  # this many characters in a row of a value are hidden, since messages quote values in part
_WORD = 4  # a shorter value is hidden only where it stands alone
# Argo rewrites an item for a step's name, and it may hold brackets, so all up to the last one goes.
_LOOP_ITEM = re.compile(r"\((\d+):(?:.*\)|.*)")
_BLANK = re.compile(r"<\w+>")
_LOOKALIKES = str.maketrans({"<": "‹", ">": "›", "@": "＠", "*": "∗", "~": "∼", "`": "'", "|": "¦", "[": "(", "]": ")"})


class Scrubber:
    def __init__(self, workflow: Workflow) -> None:
        parts = [workflow.spec, workflow.status.stored_spec, workflow.status.stored_templates]
        parts += [part for node in workflow.nodes.values() for part in (node.inputs, node.outputs)]
        written = {" ".join(value.split()) for value in _values_in(parts)}
        # The cause of a failure quotes its message with the numbers taken out.
        patterns = {
            pattern for pattern in map(without_numbers, written) if re.search(r"[^\W\d]", _BLANK.sub("", pattern))
        }
        values = set(map(_folded, written | patterns))
        self._short = {value for value in values if 0 < len(value) < _FRAGMENT}
        self._long = "\n".join(value for value in values if len(value) >= _FRAGMENT)

    def __call__(self, sentence: str) -> str:
        text = shortened(_LOOP_ITEM.sub(r"(\1)", " ".join(sentence.split())), _LONGEST)
        hidden = {index for start, end in self._spans(_folded(text)) for index in range(start, end)}
        runs = groupby(enumerate(text), key=lambda pair: pair[0] in hidden)
        return defused("".join(HIDDEN if is_hidden else "".join(char for _, char in run) for is_hidden, run in runs))

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        for start in range(len(text)):
            if len(fragment := text[start : start + _FRAGMENT]) == _FRAGMENT and fragment in self._long:
                yield start, start + _FRAGMENT
            for end in range(start + 1, min(start + _FRAGMENT, len(text) + 1)):
                is_alone = not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum())
                if text[start:end] in self._short and (is_alone or end - start >= _WORD):
                    yield start, end
        # What was cut off may have been the start of a value.
        yield from (fragment.span() for fragment in re.finditer(rf".{{1,{_FRAGMENT - 1}}}(?=…)", text))


def defused(text: str) -> str:
    """One line, with lookalikes for the signs of mentions, links and emphasis."""
    line = one_line(text).translate(_LOOKALIKES).replace("://", ": //")
    line = re.sub(r"\{(?=\{)", "{ ", line)  # Teams has functions such as {{DATE}}
    return re.sub(r"(?<![^\W_])_|_(?![^\W_])", "ˍ", line)


def one_line(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def _folded(text: str) -> str:
    return text.replace("İ", "i").lower()  # the one letter whose lower case is longer


def _values_in(root: Any) -> Iterator[str]:
    """Of parameters, loops and results, with each piece of those that are JSON."""
    pending: list[tuple[Any, str, bool]] = [(root, "", False)]
    while pending:
        value, field, is_value = pending.pop()
        if isinstance(value, list):
            pending += [(element, field, is_value) for element in value]
        elif isinstance(value, dict):
            holders = ("value", "default", "enum") if field == "parameters" else ("withItems", "withParam", "result")
            pending += [(element, key, is_value or key in holders) for key, element in value.items()]
        elif is_value and value is not None:
            yield (text := str(value))
            if text.lstrip().startswith(("[", "{")):
                with suppress(ValueError, RecursionError):
                    pending.append((msgspec.json.decode(text), "", True))
