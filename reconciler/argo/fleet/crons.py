"""Whether each CronWorkflow keeps its schedule, and what stops it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice, takewhile

from reconciler.argo.fleet.fleet import Fleet
from reconciler.argo.objects import Cron, text
from reconciler.argo.spec.schedules import ticks_after
from reconciler.utils import shortened

MOST_MISSED = 100
_TIME_TO_START = timedelta(minutes=1)  # a tick that is newer than this has not been missed yet


@dataclass(frozen=True)
class CronState:
    namespace: str
    name: str
    schedules: tuple[str, ...]
    policy: str
    is_suspended: bool  # or ended by its stop strategy
    last_scheduled_at: datetime | None
    missed: int  # up to MOST_MISSED; 0 where it skips ticks on purpose
    first_missed_at: datetime | None
    blocked_by: tuple[str, ...]  # names of the active runs, under Forbid
    problem: str


def cron_states(fleet: Fleet, now: datetime) -> list[CronState]:
    return [cron_state(fleet.crons[name], now) for name in sorted(fleet.crons)]


def cron_state(cron: Cron, now: datetime) -> CronState:
    spec = cron.spec
    status = cron.status
    several = spec.get("schedules")
    written = several if isinstance(several, list) and several else [spec.get("schedule")]
    schedules = tuple(filter(None, map(text, written)))
    policy = text(spec.get("concurrencyPolicy")) or "Allow"
    is_suspended = spec.get("suspend") is True or status.phase == "Stopped"
    start = status.last_scheduled_time or cron.meta.creation_timestamp or now
    ticks, unreadable = _ticks(schedules, text(spec.get("timezone")), start, now - _TIME_TO_START)
    missed = [] if is_suspended or spec.get("when") else ticks
    errors = (f"{condition.type}: {condition.message}" for condition in status.conditions if condition.status == "True")
    return CronState(
        namespace=cron.meta.namespace,
        name=cron.meta.name,
        schedules=schedules,
        policy=policy,
        is_suspended=is_suspended,
        last_scheduled_at=status.last_scheduled_time,
        missed=len(missed),
        first_missed_at=min(missed, default=None),
        blocked_by=tuple(run.name for run in status.active) if policy == "Forbid" else (),
        problem=shortened(next(errors, unreadable)),
    )


def _ticks(schedules: tuple[str, ...], zone: str, start: datetime, end: datetime) -> tuple[list[datetime], str]:
    """The first ticks between two times, and what could not be read."""
    ticks: set[datetime] = set()
    problem = "" if schedules else "It has no schedule."
    for schedule in schedules:
        try:
            ticks.update(islice(takewhile(lambda tick: tick <= end, ticks_after(schedule, zone, start)), MOST_MISSED))
        except (ValueError, OverflowError) as error:
            problem = f'Refloat cannot read the schedule "{schedule}": {error}.'
    return sorted(ticks)[:MOST_MISSED], problem
