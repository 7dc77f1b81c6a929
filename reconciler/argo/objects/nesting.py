"""JSON that is nested too deeply for Python to read. An API server stores 10,000 levels."""

import re

TOO_DEEP = b'"refloat: nested too deeply"'
_MOST_LEVELS = 500
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[\[\]{}]', re.DOTALL)


def flattened(raw: bytes) -> bytes:
    """The same, with TOO_DEEP in place of whatever lies deeper than any real object reaches."""
    kept = []
    depth = 0
    kept_from = 0
    for token in _TOKEN.finditer(raw):
        mark = raw[token.start()]
        if mark in b"[{":
            depth += 1
            if depth == _MOST_LEVELS:
                kept += [raw[kept_from : token.start()], TOO_DEEP]
        elif mark in b"]}":
            if depth == _MOST_LEVELS:
                kept_from = token.end()
            depth -= 1
    return b"".join([*kept, raw[kept_from:]])
