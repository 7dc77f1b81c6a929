"""The foot of the triage page: incidents per day by kind, and the templates that keep getting stuck."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any
from urllib.parse import urlencode

from django.db.models import Case, Count, Max, Q, Value, When

from console.live.memo import Memo
from console.live.regions import Region, region
from reconciler import Actor
from reconciler.models import Incident, IncidentQuerySet
from reconciler.utils import clock

DAYS = 14
MOST_SOURCES = 5
_DAY = timedelta(days=1)
_TALLEST = 22
_SHORTEST = 3
_drawn: Memo[tuple[dict[str, Any], Region]] = Memo(32)


@dataclass(frozen=True)
class Bar:
    day: date
    count: int
    x: str
    height: int

    @property
    def label(self) -> str:
        """Short enough for a phone's column."""
        return str(self.count) if self.count < 1000 else f"{self.count // 1000}k"


@dataclass(frozen=True)
class Series:
    kind: str
    total: int
    bars: list[Bar]


# The API sends these fields as they are.
@dataclass(frozen=True)
class Source:
    namespace: str
    name: str  # of a template, or of a CronWorkflow that uses none
    is_cron: bool
    runs: int

    @property
    def query(self) -> str:
        return urlencode({"namespace": self.namespace, "cron" if self.is_cron else "template": self.name})


def incident_trend(actor: Actor, cluster_ids: Sequence[int]) -> Region:
    return _trend(actor, cluster_ids)[1]


def daily_incidents(actor: Actor, cluster_ids: Sequence[int]) -> dict[str, Any]:
    return _trend(actor, cluster_ids)[0]


def _trend(actor: Actor, cluster_ids: Sequence[int]) -> tuple[dict[str, Any], Region]:
    """The page is painted at every change in the cluster, but this only when an incident has come or been erased."""
    start = datetime.combine(clock.now().astimezone(UTC).date(), time(), UTC) - (DAYS - 1) * _DAY
    recent = Incident.objects.filter(opened_at__range=(start, start + DAYS * _DAY))
    stamp = recent.aggregate(count=Count("*"), last=Max("opened_at"))  # from the index alone
    # By their IDs, or SQLite would go through all of the cluster's incidents.
    seen = Incident.objects.visible_to(actor).stuck().filter(pk__in=recent.values("pk"), cluster__in=cluster_ids)
    return _drawn.get(
        (*cluster_ids, actor.grants, start, *stamp.values()),
        lambda: (facts := _facts(seen, start), region("incident_trend", "triage/trend.html", facts)),
    )


def _facts(incidents: IncidentQuerySet, start: datetime) -> dict[str, Any]:
    days = [start + index * _DAY for index in range(DAYS)]
    # SQLite would call back into Python to take each row's date.
    per_day = {f"{day:d%j}": Count("pk", filter=Q(opened_at__gte=day, opened_at__lt=day + _DAY)) for day in days}
    counts = {kind: daily for kind, *daily in incidents.values_list("kind").annotate(**per_day)}
    most = max((max(daily) for daily in counts.values()), default=0)
    series = [
        Series(kind, sum(daily), [_bar(index, days[index], count, most) for index, count in enumerate(daily) if count])
        for kind, daily in counts.items()
    ]
    series.sort(key=lambda line: (-line.total, line.kind))
    return {"series": series, "days": DAYS, "first": start.date(), "sources": _sources(incidents)}


def _bar(index: int, day: datetime, count: int, most: int) -> Bar:
    return Bar(day.date(), count, f"{100 * (index + 0.5) / DAYS:.2f}%", max(_SHORTEST, round(_TALLEST * count / most)))


def _sources(incidents: IncidentQuerySet) -> list[Source]:
    cron = Case(When(workflow__template="", then="workflow__cron"), default=Value(""))
    named = incidents.exclude(workflow__template="", workflow__cron="").annotate(cron_name=cron)
    groups = named.values_list("namespace", "workflow__template", "cron_name").annotate(
        runs=Count("workflow", distinct=True)
    )
    worst = groups.filter(runs__gt=1).order_by("-runs", "namespace", "workflow__template", "cron_name")[:MOST_SOURCES]
    return [Source(namespace, template or cron, not template, runs) for namespace, template, cron, runs in worst]
