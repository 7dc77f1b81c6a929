"""A stored CronWorkflow as pages, the API and commands show it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo

from reconciler.argo import next_ticks, why_no_fixed_ticks, zone_named
from reconciler.crons.ticks import PastTick, past_ticks
from reconciler.models import CronWorkflow


@dataclass(frozen=True)
class CronSummary:
    """These fields are the keys of its JSON."""

    cluster: str
    namespace: str
    name: str
    uid: str
    schedules: list[str]
    timezone: str  # empty where the schedule names its own, or the controller's is not known
    policy: str
    state: str  # stopped (it has an incident), suspended, ended (by its stop strategy), doubtful or on-schedule
    why: str
    last_scheduled_at: datetime | None
    next_ticks: list[datetime]  # in its own time zone
    ticks: list[PastTick]  # the oldest first
    why_no_fixed_ticks: str  # empty if it has them

    @property
    def missed(self) -> int:
        return sum(tick.state == "missed" for tick in self.ticks)


def summaries_of(rows: Sequence[CronWorkflow], now: datetime, past: int, coming: int) -> list[CronSummary]:
    ticks = past_ticks(rows, past)
    return [
        CronSummary(
            row.cluster.name,
            row.namespace,
            row.name,
            row.uid,
            row.schedules,
            _zone(row),
            row.policy,
            _state(row),
            row.problem or (row.why if row.is_suspended else ""),
            row.last_scheduled_at,
            _coming(row, now, coming),
            ticks[row.pk],
            "" if row.has_fixed_ticks else why_no_fixed_ticks(row.schedules),
        )
        for row in rows
    ]


def _zone(row: CronWorkflow) -> str:
    is_utc = row.has_fixed_ticks and not any("TZ=" in schedule for schedule in row.schedules)
    return row.zone or ("UTC" if is_utc else "")


def _state(row: CronWorkflow) -> str:
    if row.is_stopped:
        return "stopped"
    if row.is_suspended:
        return "ended" if row.has_ended else "suspended"
    return "doubtful" if row.problem else "on-schedule"


def _coming(row: CronWorkflow, now: datetime, most: int) -> list[datetime]:
    cron = row.as_schedule()
    if row.is_suspended or not row.has_fixed_ticks:
        return []
    zone: tzinfo = UTC
    with suppress(ValueError):
        zone = zone_named(row.zone)
    return [tick.astimezone(zone) for tick in next_ticks(cron, now, most)]
