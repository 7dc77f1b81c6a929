"""A CronWorkflow's ticks, and how many of them it has missed."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice, takewhile

import msgspec

from reconciler.argo.fleet.fleet import Fleet
from reconciler.argo.objects import Cron, Time, Workflow, keys
from reconciler.argo.spec.schedules import ticks_after
from reconciler.utils import shortened

MOST_MISSED = 100
_FAR = timedelta(days=40 * 365)
_WIDENING = 4
_CROWDED = 100  # a schedule such as "* 3 * * *" has all its ticks close together
_OFFSETS = [timedelta(minutes=minutes) for minutes in range(-12 * 60, 14 * 60 + 1, 30)]
TIME_TO_START = timedelta(minutes=1)  # a tick that is newer than this has not been missed yet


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
    start = status.last_scheduled_time or cron.meta.creation_timestamp or now
    ticks, unreadable = ticks_between(cron, start, now - TIME_TO_START)
    missed = [] if cron.is_suspended or spec.get("when") else ticks
    errors = (f"{condition.type}: {condition.message}" for condition in status.conditions if condition.status == "True")
    return CronState(
        namespace=cron.meta.namespace,
        name=cron.meta.name,
        schedules=cron.schedules,
        policy=cron.policy,
        is_suspended=cron.is_suspended,
        last_scheduled_at=status.last_scheduled_time,
        missed=len(missed),
        first_missed_at=min(missed, default=None),
        blocked_by=tuple(run.name for run in status.active) if cron.policy == "Forbid" else (),
        problem=shortened(next(errors, unreadable)),
    )


def ticks_between(cron: Cron, start: datetime, end: datetime, most: int = MOST_MISSED) -> tuple[list[datetime], str]:
    """Return the first ticks after `start` and up to `end`, and what could not be read."""
    ticks: set[datetime] = set()
    problem = "" if cron.schedules else "It has no schedule."
    for schedule in cron.schedules:
        try:
            ticks.update(islice(takewhile(lambda tick: tick <= end, ticks_after(schedule, cron.zone, start)), most))
        except (ValueError, OverflowError) as error:
            problem = f'Refloat cannot read the schedule "{schedule}": {error}.'
    return sorted(ticks)[:most], problem


def next_ticks(cron: Cron, now: datetime, most: int) -> list[datetime]:
    return ticks_between(cron, now, now + _FAR, most)[0]


def last_ticks(cron: Cron, start: datetime, end: datetime, most: int) -> list[datetime]:
    """Return the last ticks between two times. Schedules are only read forwards, so the search widens step by step."""
    span = timedelta(minutes=most)
    while True:
        ticks = ticks_between(cron, max(start, end - span), end, _WIDENING * _CROWDED * most)[0]
        if len(ticks) >= most or end - span <= start:
            return ticks[-most:]
        span *= _WIDENING


def has_fixed_ticks(cron: Cron) -> bool:
    return not (_has_an_interval(cron.schedules) or _follows_another_zone(cron))


def why_no_fixed_ticks(schedules: Iterable[str]) -> str:
    """Give the reason, for the schedules of a cron that is known to have none."""
    if _has_an_interval(schedules):
        return "It has no fixed ticks, since `@every` counts from whenever the controller last read it."
    return "Its ticks are unknown, since it has no timezone and its controller's is not UTC. Set `spec.timezone`."


def _has_an_interval(schedules: Iterable[str]) -> bool:
    return any("@every" in schedule for schedule in schedules)


def _follows_another_zone(cron: Cron) -> bool:
    """With no time zone it follows the controller's, of which only its last tick tells."""
    last = cron.status.last_scheduled_time
    written = ",".join(cron.schedules)
    was_edited = cron.meta.annotations.get(keys.LAST_USED_SCHEDULE, written) != written
    if cron.zone or "TZ=" in written or was_edited or not last or last.second or _is_a_tick(cron, last):
        return False
    return any(_is_a_tick(cron, last + offset) for offset in _OFFSETS)


def _is_a_tick(cron: Cron, time: datetime) -> bool:
    return ticks_between(cron, time - timedelta(seconds=1), time, 1)[0] == [time]


def tick_to_catch_up(cron: Cron, now: datetime) -> datetime | None:
    """Return the tick that Argo will start by itself as soon as it can, whether or not that has had a run."""
    deadline = cron.spec.get("startingDeadlineSeconds")
    last = cron.status.last_scheduled_time
    if not last or type(deadline) is not int:
        return None
    ticks = last_ticks(cron, last, now, 1)
    return next((tick for tick in ticks if (now - tick).total_seconds() < deadline), None)


def scheduled_time_of(workflow: Workflow) -> datetime | None:
    """A run that was submitted by hand for a tick has another name, but says which tick it is for."""
    try:
        return msgspec.convert(workflow.meta.annotations.get(keys.SCHEDULED_TIME), Time | None)
    except msgspec.ValidationError:
        return None


def run_name(cron_name: str, tick: datetime) -> str:
    """Argo takes a tick whose run has this name for done."""
    return f"{cron_name}-{int(tick.timestamp())}"
