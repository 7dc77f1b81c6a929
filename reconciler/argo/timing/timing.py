"""What is known of a run's pace beyond its own objects: its history, its limits, and its pods' signs of life."""

import re
from datetime import datetime, time, timedelta

import msgspec

from reconciler.argo.objects import Time, Timed, latest
from reconciler.argo.spec.schedules import ticks_after, zone_named
from reconciler.argo.timing.baselines import Baseline, Seconds

BUSY_MILLICORES = 20
_DONE_BY = re.compile(r"(\d{1,2}):(\d\d)(?:\s+(\S{1,64}))?", re.ASCII)


class DoneBy(msgspec.Struct, frozen=True):
    """A time of day, such as "06:00" or "06:00 Europe/Berlin"."""

    at: time
    zone: str = ""

    @classmethod
    def parse(cls, written: str) -> "DoneBy":
        found = _DONE_BY.fullmatch(written.strip())
        if not found or int(found[1]) > 23 or int(found[2]) > 59:
            raise ValueError('it is not a time of day; write it like "06:00" or "06:00 Europe/Berlin"')
        parsed = cls(time(int(found[1]), int(found[2])), found[3] or "")
        zone_named(parsed.zone)  # raises for an unknown one
        return parsed

    def after(self, start: datetime, usual_zone: str = "") -> datetime:
        return next(ticks_after(f"{self.at.minute} {self.at.hour} * * *", self.zone or usual_zone, start))

    def __str__(self) -> str:
        return f"{self.at:%H:%M} {self.zone}".strip()


class Activity(Timed, frozen=True):
    """The signs of life of a step's container, when they were looked for."""

    read_at: Time
    is_log_read: bool = False
    logged_at: Time | None = None
    progressed_at: Time | None = None
    millicores: int | None = None  # None without the metrics API

    def quiet_for(self, started_at: datetime) -> timedelta:
        return self.read_at - (latest(self.logged_at, self.progressed_at, started_at) or started_at)

    @property
    def is_busy(self) -> bool:
        return self.millicores is not None and self.millicores >= BUSY_MILLICORES


class Timing(msgspec.Struct, frozen=True):
    baselines: dict[str, Baseline] | None = None  # by step path; None without a database
    limit_seconds: Seconds | None = None  # from the policy, as is the next
    done_by: DoneBy | None = None
    activity: dict[str, Activity] = {}  # by node ID, of overdue steps only
    knows_policy: bool = False

    @property
    def is_complete(self) -> bool:
        """Whether a run that is not late by this is on time."""
        return self.baselines is not None and self.knows_policy


NO_TIMING = Timing()
