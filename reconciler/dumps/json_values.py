"""Reads one JSON value out of a longer text."""

import json
import re
from typing import Any

import msgspec

from reconciler.dumps import limits
from reconciler.dumps.errors import Fault

# msgspec gives positions only in its messages, as the offset just past the byte it stopped at.
MALFORMED = re.compile(r"JSON is malformed: (?P<reason>.*) \(byte (?P<offset>\d+)\)")
ESCAPED_COLON = re.compile(rb"\\u003[aA]")


def read_json(text: bytes, start: int) -> tuple[Any, int]:
    """Returns the object or array that begins at `start`, and the offset just past its closing bracket."""
    view = memoryview(text)
    try:
        end = start + _length_of_first_value(view[start:])
        value = msgspec.json.decode(view[start:end])
    except RecursionError:
        raise limits.too_deep() from None
    except UnicodeDecodeError:
        raise Fault("the JSON that starts here is not valid UTF-8", "save the file as UTF-8") from None
    except msgspec.DecodeError as error:
        raise _explain(str(error), text, start) from None
    if limits.is_deeper_than(value, limits.MAX_DEPTH):
        raise limits.too_deep()
    if _may_have_lost_keys(value, text, start, end):
        json.loads(text[start:end], object_pairs_hook=_refuse_repeated_keys)
    return value, max(text.rfind(b"}", start, end), text.rfind(b"]", start, end)) + 1


def _length_of_first_value(view: memoryview) -> int:
    try:
        msgspec.json.decode(view, type=msgspec.Raw)
    except msgspec.DecodeError as error:
        malformed = MALFORMED.match(str(error))
        if malformed and malformed["reason"] == "trailing characters":
            return int(malformed["offset"]) - 1
        raise
    return len(view)


def _explain(message: str, text: bytes, start: int) -> Fault:
    if malformed := MALFORMED.match(message):
        lines_in = text.count(b"\n", start, start + int(malformed["offset"]))
        return Fault(f"the JSON is malformed or cut off ({malformed['reason']})", lines_in=lines_in)
    if "truncated" in message:
        return Fault("the JSON is cut off", lines_in=text.count(b"\n", start, len(text) - 1))
    return Fault(f"the JSON that starts here cannot be read ({message})")


def _may_have_lost_keys(value: Any, text: bytes, start: int, end: int) -> bool:
    # msgspec silently keeps the last of two equal keys. The lost one takes its colon with it,
    # and counting colons is several times faster than parsing again with a hook.
    if ESCAPED_COLON.search(text, start, end):
        return True
    return msgspec.json.encode(value).count(b":") != text.count(b":", start, end)


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> None:
    seen = set()
    for key, _ in pairs:
        if key in seen:
            raise Fault(f"the JSON that starts here has the key {key[:60]!r} twice in one object", "remove one of them")
        seen.add(key)
