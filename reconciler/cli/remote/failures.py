"""Reading groups of failures from a console."""

from argparse import Namespace
from dataclasses import replace

import msgspec

from reconciler.client.console import Console, ConsoleError
from reconciler.history.changes import Comparison, Excerpt
from reconciler.history.groups import FailureGroups

_MOST_GROUPS = 500


class _Detail(msgspec.Struct):
    comparison: Comparison


class _Log(msgspec.Struct):
    excerpt: Excerpt | None


def groups(console: Console, options: Namespace) -> FailureGroups:
    asked = {"since": options.since, "cluster": options.context, "key": options.key, "limit": _MOST_GROUPS}
    parts = [
        console.get("/failures", FailureGroups, namespace=name, **asked)
        for name in dict.fromkeys(options.namespace or [""])
    ]
    found = sorted((group for part in parts for group in part.groups), key=lambda group: -group.count)
    return replace(
        parts[0], groups=found, failures=sum(part.failures for part in parts), total=sum(part.total for part in parts)
    )


def comparison(console: Console, key: str) -> Comparison:
    return console.get(f"/failures/{key}", _Detail).comparison


def excerpt(console: Console, key: str) -> Excerpt | None:
    """None too for whoever may not read logs."""
    try:
        return console.get(f"/failures/{key}/log", _Log).excerpt
    except ConsoleError as error:
        if error.status == 403:
            return None
        raise
