"""Naming what people have in place of the objects, so that a refusal says what to export instead."""

from typing import Any

from reconciler.argo import Json, text
from reconciler.dumps.errors import Fault
from reconciler.utils import shortened

_DEEPEST = 4
_SNAKE_CASE = {"creation_timestamp", "resource_version", "generate_name", "started_at", "finished_at"}


class ErrorReply(Fault):
    """What a server answered in place of the objects."""


class WrongForm(Fault):
    """Certainly about a workflow, so it is never passed over as prose or a log line."""


def check_keys(value: Json) -> None:
    """Read as it is, a run with snake_case keys would seem to lack its times, and so to be stuck."""
    parts = (value.get(part) for part in ("metadata", "status"))
    if any(isinstance(part, dict) and _SNAKE_CASE & part.keys() for part in parts):
        raise WrongForm(
            "the object that starts here has snake_case keys, as Python's clients name them",
            "dump it with `by_alias=True`, or export it with kubectl",
        )


def why_no_object(value: Json) -> Fault:
    """For a mapping that is no Kubernetes object."""
    if "code" in value and (message := text(value.get("message")) or text(value.get("error"))):
        return ErrorReply(f"this is an error reply ({shortened(message)})", "fix that, and export again")
    if "phase" in value and not {"nodes", "compressedNodes", "startedAt"}.isdisjoint(value):
        return WrongForm("this is only a workflow's status", "export the whole workflow, with `-o json`")
    if place := _place_of_object(value, _DEEPEST):
        wrapper = "a watch event" if place.endswith("object") else "another program's reply"
        return WrongForm(f"this is {wrapper}, with the object inside it", f"take it out with `jq -r '{place}'`")
    return Fault("the data that starts here is not a whole Kubernetes object (metadata is missing)")


def _place_of_object(value: Any, depth: int) -> str:
    """As a jq path. The object may be quoted as text."""
    for key, item in value.items() if isinstance(value, dict) and depth else ():
        is_quoted = isinstance(item, str) and item.startswith("{") and '"metadata"' in item and '"spec"' in item
        is_whole = isinstance(item, dict) and {"metadata", "spec"} <= item.keys()
        inner = "" if is_quoted or is_whole else _place_of_object(item, depth - 1)
        if str(key).isidentifier() and (is_quoted or is_whole or inner):
            return f".{key[:60]}{inner}"
    return ""
