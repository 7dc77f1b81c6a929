"""When a run is meant to be done, and when it will be."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from reconciler.argo.case import Case
from reconciler.argo.objects import keys
from reconciler.argo.timing.series import WHOLE_RUN
from reconciler.argo.timing.steps import timed_steps
from reconciler.argo.timing.timing import DoneBy
from reconciler.utils import format_duration, parse_duration


class Due(NamedTuple):
    at: datetime
    promise: str  # completes "It is meant to ..."
    source: str


def due_of(case: Case) -> Due | None:
    """Return the earliest time that the run's annotations, or else the policy, set. Raises ValueError for a bad one."""
    return min(_dues(case), default=None)


def expected_end(case: Case, now: datetime) -> datetime | None:
    """None with too little history."""
    usual = (case.timing.baselines or {}).get(WHOLE_RUN)
    if not (usual and usual.is_enough):
        return None
    start = case.workflow.status.started_at
    if not start or case.workflow.status.phase == "Pending":
        return now + usual.median
    # What follows a slow step still takes its usual time.
    overruns = (
        now - step.started_at - step.usual.median for step in timed_steps(case) if step.usual and step.usual.runs
    )
    by_steps = usual.median + max(overruns, default=timedelta())
    return start + max(usual.expected(now - start) or now - start, by_steps)


def _dues(case: Case) -> Iterator[Due]:
    workflow = case.workflow
    annotations = workflow.meta.annotations
    timing = case.timing
    if not (created := workflow.meta.creation_timestamp):
        return
    limit = None if timing.limit_seconds is None else timedelta(seconds=timing.limit_seconds)
    done_by = timing.done_by
    key = keys.LIMIT
    try:
        limit = parse_duration(annotations[key][:60]) if key in annotations else limit
        key = keys.DONE_BY
        done_by = DoneBy.parse(annotations[key]) if key in annotations else done_by
    except ValueError as error:
        raise ValueError(f"Its annotation `{key}` is ignored: {error}.") from None

    def source(key: str) -> str:
        return f"its annotation `{key}`" if key in annotations else "the policy"

    if limit is not None:
        # A retry starts the clock again.
        start = workflow.status.started_at or created
        yield Due(start + limit, f"take at most {format_duration(limit)}", source(keys.LIMIT))
    if done_by:
        cron = case.fleet.crons.get((workflow.namespace, workflow.cron))
        zone = done_by.zone or (cron.zone if cron else "") or "UTC"
        yield Due(done_by.after(created, zone), f"be done by {done_by.at:%H:%M} {zone}", source(keys.DONE_BY))
