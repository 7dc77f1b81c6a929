"""Prometheus metrics. All are read from the database, so every process gives the same."""

import logging
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import product

from django.db import Error
from django.db.models import Count, Min
from prometheus_client.core import GaugeMetricFamily

from reconciler import Actor, Door
from reconciler.models import Action, Alert, Breaker, Cluster, Coverage, Incident, Pause, Workflow
from reconciler.monitoring.gauges import gauge
from reconciler.policy.verdicts import HOUR, QUIET
from reconciler.rules import Category
from reconciler.utils import clock

log = logging.getLogger(__name__)

_SCRAPER = Actor("metrics", Door.API, is_read_only=True)
_LONGEST_ACTION = timedelta(days=7)  # lets the index on `created_at` serve


def collect() -> list[GaugeMetricFamily]:
    """Everything is keyed by a cluster's name, which two rows can share."""
    try:
        now = clock.now()
        names = dict(Cluster.objects.values_list("pk", "name"))
        # An imported archive names clusters that were never looked at.
        looked_at = {
            names[cluster] for cluster in Coverage.objects.values_list("cluster", flat=True) if cluster in names
        }
        found = [
            *_stuck(looked_at, now),
            _causes(looked_at),
            _repairs(looked_at, now),
            *_brakes(),
            *_freshness(now),
            gauge("refloat_alerts_waiting", {(): Alert.objects.waiting().count()}),
        ]
    except Error as error:
        log.warning("The metrics cannot be read from the database: %s", error)
        return [gauge("refloat_database_up", {(): 0})]
    return [gauge("refloat_database_up", {(): 1}), *found]


def _stuck(clusters: set[str], now: datetime) -> Iterator[GaugeMetricFamily]:
    loud = Counter[tuple[str, ...]]()
    quiet = Counter[tuple[str, ...]]()
    oldest: dict[tuple[str, ...], float] = {(name,): 0 for name in clusters}
    # As a list from the small index of stuck runs, or SQLite would read the whole archive for the join.
    stuck = Workflow.objects.exclude(stuck_kind="").values("pk")
    roots = Incident.objects.visible_to(_SCRAPER).roots().filter(workflow__in=stuck)
    groups = roots.values_list("cluster__name", "kind", "namespace", "standing").annotate(Count("pk"), Min("since"))
    for cluster, kind, namespace, standing, count, since in groups:
        (quiet if standing in QUIET else loud)[cluster, kind, namespace, standing or "new"] += count
        if standing not in QUIET:
            oldest[cluster,] = max(oldest.get((cluster,), 0), _age(since, now))
    yield gauge("refloat_stuck_workflows", loud)
    yield gauge("refloat_silenced_workflows", quiet)
    yield gauge("refloat_oldest_stuck_age_seconds", oldest)


def _causes(clusters: set[str]) -> GaugeMetricFamily:
    counts = Counter[tuple[str, ...]](dict.fromkeys(product(clusters, Category), 0))
    leads = Incident.objects.visible_to(_SCRAPER).leading().loud().filter(is_behind=False)
    for cluster, category, count in leads.values_list("cluster__name", "category").annotate(
        Count("cause_key", distinct=True)
    ):
        counts[cluster, category] += count
    return gauge("refloat_causes", counts)


def _repairs(clusters: set[str], now: datetime) -> GaugeMetricFamily:
    """Not a counter, which pruning would turn back. No retention is shorter than this hour."""
    counts = Counter[tuple[str, ...]](dict.fromkeys(product(clusters, Action.Outcome.values, ("policy", "person")), 0))
    recent = Action.objects.visible_to(_SCRAPER).filter(created_at__range=(now - _LONGEST_ACTION, now))
    ended = recent.filter(ended_at__gt=now - HOUR).exclude(kind="")
    for cluster, outcome, door, count in ended.values_list("cluster__name", "outcome", "door").annotate(Count("pk")):
        counts[cluster, outcome, "policy" if door == Door.UNATTENDED else "person"] += count
    return gauge("refloat_repairs_last_hour", counts)


def _brakes() -> Iterator[GaugeMetricFamily]:
    ever = dict.fromkeys(Breaker.objects.values_list("cluster__name", "kind").distinct(), 0)
    now_open = dict.fromkeys(Breaker.objects.open().values_list("cluster__name", "kind"), 1)
    yield gauge("refloat_breaker_open", {tuple(key): value for key, value in (ever | now_open).items()})
    yield gauge("refloat_paused", {(): Pause.objects.current() is not None})


def _freshness(now: datetime) -> Iterator[GaugeMetricFamily]:
    passes: dict[tuple[str, ...], float] = {}
    lags: dict[tuple[str, ...], float] = {}
    for entry in Coverage.objects.select_related("cluster"):
        key = (entry.cluster.name, entry.namespace)
        passes[key] = max(passes.get(key, 0), entry.fresh_at.timestamp() if entry.fresh_at else 0)
        if entry.fresh_at and entry.held_until and entry.held_until > now:
            lags[key] = max(lags.get(key, 0), _age(entry.fresh_at, now))
    yield gauge("refloat_last_good_pass_timestamp_seconds", passes)
    yield gauge("refloat_watch_lag_seconds", lags)


def _age(time: datetime, now: datetime) -> float:
    return max(0, round((now - time).total_seconds(), 1))
