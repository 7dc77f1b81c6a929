"""Builds JSON values from libyaml's events.

PyYAML's loaders would recurse in C without a bound, keep only the last of two equal keys,
and produce dates, bytes and sets. Reading the events avoids all three, and is faster.
"""

import re
from typing import Any

import msgspec
import yaml

from reconciler.argo import Json
from reconciler.dumps import limits
from reconciler.dumps.errors import Fault
from reconciler.dumps.pasted import Entry, repeated_key, split_outputs

Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)

WORDS = {"": None, "~": None} | {
    spelling: value
    for value, words in ((None, ["null"]), (True, ["true", "yes", "on"]), (False, ["false", "no", "off"]))
    for word in words
    for spelling in (word, word.title(), word.upper())
}
# Narrower than YAML 1.1: 12:30, 12e34 and .nan stay text, and every number fits in JSON.
NUMBER = re.compile(
    r"[-+]?(?:(?P<decimal>0|[1-9]\d{0,19})|(?P<octal>0[0-7]{1,20})|(?P<hex>0x[\da-fA-F]{1,16})"
    r"|(?:\d{1,30}\.\d{0,30}|\.\d{1,30})(?:[eE][-+]\d\d?)?|\d[eE][-+]\d\d?)",
    re.ASCII,
)
BASES = {"decimal": 10, "octal": 8, "hex": 16}
TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}
FIX_THE_LINE = "fix that line or export the dump again"


class YamlReader:
    """Reads the YAML blocks of one dump, which share one allowance for aliases."""

    def __init__(self) -> None:
        self._alias_bytes = 0
        self._anchors: dict[str, Any] = {}

    def read(self, block: bytes) -> list[tuple[int, Any]]:
        """Returns each output in the block, with the number of lines that come before it."""
        self._anchors = {}
        outputs: list[tuple[int, Any]] = []
        try:
            self._next_event = Parser(block).get_event
            while not isinstance(event := self._next_event(), yaml.StreamEndEvent):
                if isinstance(event, yaml.MappingStartEvent):
                    outputs += [(part[0][2], _mapping(part)) for part in split_outputs(self._entries(1))]
                elif isinstance(event, yaml.NodeEvent):
                    outputs.append((0, self._value(event, 0)))
        except yaml.MarkedYAMLError as error:
            lines_in = error.problem_mark.line if error.problem_mark else 0
            raise Fault(f"the YAML is malformed ({error.problem})", FIX_THE_LINE, lines_in=lines_in) from None
        except yaml.reader.ReaderError as error:
            raise Fault(
                "the YAML holds a control character or is not valid UTF-8",
                "remove the character or save the file as UTF-8",
                lines_in=block.count(b"\n", 0, error.position),
            ) from None
        except UnicodeDecodeError:  # libyaml does not check all that the %-escapes of a tag or a directive spell
            raise Fault("the YAML that starts here has a tag that is not valid UTF-8", "remove the tag") from None
        return outputs

    def _value(self, event: Any, depth: int) -> Any:
        if type(event) is yaml.ScalarEvent:
            value = _scalar(event)
        elif type(event) is yaml.AliasEvent:
            return self._expand_alias(event, depth)
        elif depth >= limits.MAX_DEPTH:
            raise limits.too_deep(event.start_mark.line)
        else:
            # An alias inside this node must not find an earlier anchor of the same name.
            self._anchors.pop(event.anchor, None)
            value = _mapping(self._entries(depth + 1)) if type(event) is yaml.MappingStartEvent else self._list(depth)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _list(self, depth: int) -> list[Any]:
        items = []
        while type(event := self._next_event()) is not yaml.SequenceEndEvent:
            items.append(self._value(event, depth + 1))
        return items

    def _entries(self, depth: int) -> list[Entry]:
        entries: list[Entry] = []
        while type(key := self._next_event()) is not yaml.MappingEndEvent:
            line = key.start_mark.line
            if type(key) is not yaml.ScalarEvent:
                raise Fault("a YAML key is not plain text", "put quotes around any {{...}} value", lines_in=line)
            is_merge = key.value == "<<" and not key.style
            entries.append((None if is_merge else key.value, self._value(self._next_event(), depth), line))
        return entries

    def _expand_alias(self, event: Any, depth: int) -> Any:
        line = event.start_mark.line
        if event.anchor not in self._anchors:
            raise Fault(f"the YAML alias *{event.anchor[:60]} is recursive or undefined", FIX_THE_LINE, lines_in=line)
        value = self._anchors[event.anchor]
        if limits.is_deeper_than(value, limits.MAX_DEPTH - depth):
            raise limits.too_deep(line)
        encoded = msgspec.json.encode(value)
        self._alias_bytes += len(encoded)
        if self._alias_bytes > limits.MAX_ALIAS_BYTES:
            raise Fault(f"YAML aliases expand past {limits.describe_size(limits.MAX_ALIAS_BYTES)}", lines_in=line)
        # A copy, so that editing one object never changes another.
        return msgspec.json.decode(encoded)


def _scalar(event: Any) -> Any:
    text = event.value
    if not event.implicit[0] and event.tag not in TYPED_TAGS:
        return text
    if text in WORDS:
        return WORDS[text]
    if number := NUMBER.fullmatch(text):
        return int(text, BASES[number.lastgroup]) if number.lastgroup else float(text)
    return text


def _mapping(entries: list[Entry]) -> Json:
    own: Json = {}
    merged: Json = {}
    for key, value, line in entries:
        if key is None:
            for parent in value if isinstance(value, list) else [value]:
                if not isinstance(parent, dict):
                    raise Fault("the YAML merge key << is not given a mapping", FIX_THE_LINE, lines_in=line)
                for name, inherited in parent.items():
                    merged.setdefault(name, inherited)
        elif key in own:
            raise repeated_key(key, line)
        else:
            own[key] = value
    return merged | own if merged else own
