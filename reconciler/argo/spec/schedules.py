"""When a CronWorkflow's schedule is due, in the forms that Argo accepts."""

import re
from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import count
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from reconciler.utils import parse_duration

_ALIASES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_LONGEST_CHANGE = timedelta(hours=1)
_ZONED = re.compile(r"(?:CRON_)?TZ=(\S+)\s+(.*)")


def ticks_after(schedule: str, zone: str, start: datetime) -> Iterator[datetime]:
    """In UTC. Raises ValueError for a schedule or a zone that cannot be read."""
    schedule = schedule.strip()
    if zoned := _ZONED.fullmatch(schedule):
        zone, schedule = zoned.groups()
    if schedule.startswith("@every "):
        period = max(parse_duration(schedule.removeprefix("@every ")), timedelta(seconds=1))
        return (start + period * number for number in count(1))
    fields = _ALIASES.get(schedule, schedule).replace("?", "*")
    if len(fields.split()) != 5:
        raise ValueError("it needs five fields")
    minute, hour, day, month, weekday = fields.split()
    # Argo takes a stepped day such as */2 as a restriction, so that either it or the weekday is enough.
    day = _spelled_out(day, "1-31")
    weekday = _spelled_out(weekday, "0-6")
    place = zone_named(zone)
    # By the wall clock alone, and within a repeated hour from its beginning.
    local = start.astimezone(place)
    is_near_a_change = local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset()
    wall = local.replace(tzinfo=None, fold=0) - _LONGEST_CHANGE * is_near_a_change
    try:
        times = CronSim(f"{minute} {hour} {day} {month} {weekday}", wall)
    except CronSimError as error:
        raise ValueError(str(error).lower()) from None
    return (tick for tick in _moments(times, place) if tick > start)


def _spelled_out(field: str, whole: str) -> str:
    return whole + field[1:] if field.startswith("*/") and field != "*/1" else field


def _moments(times: Iterator[datetime], zone: tzinfo) -> Iterator[datetime]:
    """Unlike Debian's cron, Argo skips a time that a change of clocks leaves out, and runs a repeated one twice."""
    repeats: deque[datetime] = deque()
    for wall in times:
        first, second = (wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
        if first > second:  # only a time that does not exist reads so
            continue
        while repeats and repeats[0] < first:
            yield repeats.popleft()
        yield first
        if second > first:
            repeats.append(second)


def zone_named(name: str) -> tzinfo:
    """With none, Argo uses its controller's, which is UTC in the stock image."""
    try:
        return ZoneInfo(name) if name not in ("", "Local") else UTC
    except (KeyError, OSError, ValueError):
        raise ValueError(f"the time zone {name} is unknown") from None


def why_rejected(schedule: str, zone: str) -> str:
    """Say why Argo cannot use a schedule. It takes a few forms that Refloat cannot read, and those pass."""
    try:
        ticks_after(schedule, zone, datetime(2000, 1, 1, tzinfo=UTC))
    except (ValueError, OverflowError) as error:
        is_only_unread = "@every" in schedule or "day-of-month" in str(error)  # such as 500ms, or 30 February
        return "" if is_only_unread and "time zone" not in str(error) else str(error)
    return ""
