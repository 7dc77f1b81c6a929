"""When a CronWorkflow's schedule is due, in the forms that Argo accepts."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import count
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from reconciler.durations import parse_duration

_ALIASES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_ZONED = re.compile(r"(?:CRON_)?TZ=(\S+)\s+(.*)")


def ticks_after(schedule: str, zone: str, start: datetime) -> Iterator[datetime]:
    """In UTC. Raises ValueError for a schedule or a zone that cannot be read."""
    schedule = schedule.strip()
    if zoned := _ZONED.fullmatch(schedule):
        zone, schedule = zoned[1], zoned[2]
    if schedule.startswith("@every "):
        period = max(parse_duration(schedule.removeprefix("@every ")), timedelta(seconds=1))
        return (start + period * number for number in count(1))
    fields = _ALIASES.get(schedule, schedule).replace("?", "*")
    if len(fields.split()) != 5:
        raise ValueError("it needs five fields")
    try:
        return (tick.astimezone(UTC) for tick in CronSim(fields, start.astimezone(_zone(zone))))
    except CronSimError as error:
        raise ValueError(str(error).lower()) from None


def _zone(name: str) -> tzinfo:
    """With none, Argo uses its controller's, which is UTC in the stock image."""
    try:
        return ZoneInfo(name) if name else UTC
    except (KeyError, OSError, ValueError):
        raise ValueError(f"the time zone {name} is unknown") from None
