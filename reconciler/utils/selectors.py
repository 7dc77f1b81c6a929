"""Kubernetes label selectors, as `kubectl -l` takes them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from reconciler import RefloatError
from reconciler.utils.phrases import shortened

MAX_LENGTH = 4000
MAX_TERMS = 20

_VALUE = r"(?:[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?)"
_KEY = rf"(?:[a-z0-9](?:[a-z0-9.-]{{0,251}}[a-z0-9])?/)?{_VALUE}"
_PRESENCE = re.compile(rf"(!?)\s*({_KEY})", re.ASCII)
_EQUALITY = re.compile(rf"({_KEY})\s*(==?|!=)\s*({_VALUE}?)", re.ASCII)
_ORDER = re.compile(rf"({_KEY})\s*([<>])\s*(\d{{1,18}})", re.ASCII)
_SET = re.compile(rf"({_KEY})\s+(in|notin)\s*\(([^()]*)\)", re.ASCII)


class SelectorError(RefloatError):
    pass


@dataclass(frozen=True)
class Term:
    key: str
    values: frozenset[str] | None = None  # None for any value
    is_negated: bool = False  # then a missing label matches too
    above: int | None = None
    below: int | None = None

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        if value is None or (self.values is not None and value not in self.values):
            return self.is_negated
        if self.above is not None or self.below is not None:
            number = int(value) if re.fullmatch(r"[0-9]{1,18}", value) else None
            return number is not None and (
                number > self.above if self.above is not None else number < (self.below or 0)
            )
        return not self.is_negated


def parse_selector(text: str) -> list[Term]:
    if len(text) > MAX_LENGTH:
        raise SelectorError(f"The selector is longer than {MAX_LENGTH:,} characters; shorten it.")
    pieces = re.split(r",(?![^()]*\))", text) if text.strip() else []
    if len(pieces) > MAX_TERMS:
        raise SelectorError(f"The selector has more than {MAX_TERMS} terms; shorten it.")
    return [_term(piece.strip()) for piece in pieces]


def _term(text: str) -> Term:
    if found := _PRESENCE.fullmatch(text):
        return Term(found[2], is_negated=bool(found[1]))
    if found := _EQUALITY.fullmatch(text):
        return Term(found[1], frozenset([found[3]]), is_negated=found[2] == "!=")
    if found := _ORDER.fullmatch(text):
        return Term(found[1], above=int(found[3])) if found[2] == ">" else Term(found[1], below=int(found[3]))
    if found := _SET.fullmatch(text):
        values = frozenset(value.strip() for value in found[3].split(","))
        if all(re.fullmatch(f"{_VALUE}?", value, re.ASCII) for value in values):
            return Term(found[1], values, is_negated=found[2] == "notin")
    raise SelectorError(
        f"{shortened(text, 60)!r} is not a label selector; write terms like team=ml, tier!=dev, env in (a,b) or !draft."
    )
