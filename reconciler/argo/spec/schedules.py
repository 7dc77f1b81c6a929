"""When a CronWorkflow's schedule is due, in the forms that Argo accepts."""

import re
from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from itertools import count
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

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
_RANGE = re.compile(r"([*?]|\w{1,9})(?:-(\w{1,9}))?(?:/(\d{1,9}))?", re.ASCII)
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_LENGTH = rf"(\d{{1,12}}(?:\.\d*)?|\.\d+)({'|'.join(_SECONDS)})"


class _Field(NamedTuple):
    name: str
    values: range
    words: str = ""


_FIELDS = (
    _Field("minute", range(60)),
    _Field("hour", range(24)),
    _Field("day of the month", range(1, 32)),
    _Field("month", range(1, 13), "jan feb mar apr may jun jul aug sep oct nov dec"),
    _Field("weekday", range(7), "sun mon tue wed thu fri sat"),
)


def ticks_after(schedule: str, zone: str, start: datetime) -> Iterator[datetime]:
    """In UTC. Raises ValueError for a schedule or a zone that Argo rejects."""
    schedule = schedule.strip()
    if zoned := _ZONED.fullmatch(schedule):
        zone, schedule = zoned.groups()
    place = zone_named(zone)
    if schedule.startswith("@every "):
        period = _period(schedule.removeprefix("@every "))
        return (start + period * number for number in count(1))
    fields = _ALIASES.get(schedule, schedule).split()
    if len(fields) != len(_FIELDS):
        raise ValueError("it needs five fields")
    minute, hour, day, month, weekday = map(_spelled_out, fields, _FIELDS)
    # By the wall clock alone, and within a repeated hour from its beginning.
    local = start.astimezone(place)
    is_near_a_change = local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset()
    wall = local.replace(tzinfo=None, fold=0) - _LONGEST_CHANGE * is_near_a_change
    times: Iterator[datetime]
    try:
        times = CronSim(f"{minute} {hour} {day} {month} {weekday}", wall)
    except CronSimError:  # a day that never comes, such as 30 February
        times = iter(()) if weekday == "*" else CronSim(f"{minute} {hour} * {month} {weekday}", wall)
    return (tick for tick in _moments(times, place) if tick > start)


def _period(written: str) -> timedelta:
    if not re.fullmatch(f"0|(?:{_LENGTH})+", written):
        raise ValueError("its period must be written like 90s, 5m or 1h30m")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_LENGTH, written))
    return timedelta(seconds=max(1, int(seconds)))


@lru_cache(maxsize=1024)
def _spelled_out(written: str, field: _Field) -> str:
    """Argo's library and cronsim read only a star and plain numbers alike."""
    numbers = {str(value): value for value in field.values} | dict(zip(field.words.split(), field.values, strict=False))
    wrong = ValueError(f"its {field.name} must be from {field.values[0]} to {field.values[-1]}")
    values: set[int] = set()
    has_a_star = False
    for part in filter(None, written.lower().split(",")):
        if not (found := _RANGE.fullmatch(part)):
            raise wrong
        step = int(found[3] or 1)
        ends = [found[1], found[2] or (str(field.values[-1]) if found[3] else found[1])]
        if found[1] in "*?":
            # A stepped day is a restriction, so that either it or the weekday is enough.
            has_a_star |= step == 1
            ends = [str(field.values[0]), str(field.values[-1])]
        first, last = (numbers.get(end.lstrip("0") or "0") for end in ends)
        if first is None or last is None or first > last or not step:
            raise wrong
        values.update(range(first, last + 1, step))
    if not values:
        raise wrong
    return "*" if has_a_star else ",".join(map(str, sorted(values)))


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
    try:
        ticks_after(schedule, zone, datetime(2000, 1, 1, tzinfo=UTC))
    except (ValueError, OverflowError) as error:
        return str(error)
    return ""
