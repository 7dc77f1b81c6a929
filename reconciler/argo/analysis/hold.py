"""The annotation with which Refloat says that it has suspended a run, to act on some of its steps."""

from contextlib import suppress
from datetime import timedelta

import msgspec

from reconciler.argo.objects import Part, Time, Workflow, keys

LONGEST_HOLD = timedelta(minutes=10)


class Hold(Part, frozen=True):
    action: str
    nodes: tuple[str, ...]
    since: Time
    suspend: bool | None = None  # what spec.suspend was; true is a person's own suspension


def hold_of(workflow: Workflow) -> Hold | None:
    if written := workflow.meta.annotations.get(keys.HOLD):
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            return msgspec.json.decode(written, type=Hold)
    return None
