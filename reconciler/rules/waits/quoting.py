"""The parts of a finding that come straight from its waits."""

from collections.abc import Sequence
from datetime import timedelta

from reconciler.argo import Pod
from reconciler.plans import Plan
from reconciler.rules.finding import Evidence, Finding, evidence
from reconciler.rules.waits.wait import Wait
from reconciler.utils import quoted

_MOST_LINES = 5


def finding_of(
    waits: Sequence[Wait],
    cause: str,
    summary: str,
    *remedies: Plan,
    also: Sequence[str | Evidence] = (),
    doubts: tuple[str, ...] | None = None,
    grace: timedelta | None = None,
    explains: tuple[str, ...] = (),
    blocks_shutdown: bool = False,
    is_shared: bool = False,
    is_last_resort: bool = False,
    cause_key: str = "",
    culprit: str = "",
    behind: str = "",
) -> Finding:
    """It dates from the first wait, quotes what was seen of each, and is a warning if all are excused.

    Its doubt is the first wait's, unless `doubts` are given.
    """
    lines = list(dict.fromkeys(wait.seen for wait in waits if wait.seen))
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"The same holds for {len(lines) - _MOST_LINES:,} more."]
    first_doubt = (waits[0].doubt,) if waits[0].doubt else ()
    return Finding(
        since=waits[0].since,
        cause=cause,
        summary=summary,
        evidence=evidence(*lines, *also),
        nodes=tuple(wait.node.id for wait in waits if wait.node),
        remedies=remedies,
        doubts=first_doubt if doubts is None else doubts,
        is_warning=all(wait.is_excused for wait in waits),
        is_undated=all(wait.is_undated for wait in waits),
        grace=grace,
        explains=explains,
        blocks_shutdown=blocks_shutdown,
        is_shared=is_shared,
        is_last_resort=is_last_resort,
        cause_key=cause_key,
        culprit=culprit,
        behind=behind,
    )


def unexcused_first(waits: Sequence[Wait]) -> list[Wait]:
    """Only those that nothing excuses, if there are any."""
    return [wait for wait in waits if not wait.is_excused] or list(waits)


def steps_of(waits: Sequence[Wait]) -> str:
    return quoted(wait.step for wait in waits)


def pods_of(waits: Sequence[Wait]) -> list[Pod]:
    return [wait.pod for wait in waits if wait.pod]
