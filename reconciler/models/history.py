"""What is learnt from finished runs. Both tables can be made again from the archive, so an export leaves them out."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import msgspec
from django.db import models
from django.db.models.functions import Cast

from reconciler import argo
from reconciler.models.base import NamespacedQuerySet
from reconciler.models.cluster import Cluster
from reconciler.models.workflow import Workflow
from reconciler.rules.failures import FailureCause


class BaselineQuerySet(models.QuerySet["Baseline"]):
    def durations_by(self, *columns: str) -> dict[tuple[Any, ...], argo.Baseline]:
        """Without models or the standard library's JSON, which are slow for so many samples."""
        rows = self.values_list(Cast("samples", models.TextField()), *columns)
        return {row[1:]: argo.Baseline.of([sample[2] for sample in msgspec.json.decode(row[0])]) for row in rows}

    def of_runs(self, rows: Iterable[Workflow]) -> dict[int, argo.Baseline]:
        """Return how long each of these usually takes, by its ID."""
        rows = list(rows)
        found = self.filter(series__in={row.series for row in rows if row.series}, step=argo.WHOLE_RUN)
        by_series = found.durations_by("cluster", "series")
        return {row.pk: by_series.get((row.cluster_id, row.series or ""), argo.Baseline()) for row in rows}


class Baseline(models.Model):
    """The latest successes of one step of a series, or of its whole runs."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False)
    series = models.CharField(max_length=16)
    step = models.CharField(max_length=253, blank=True)
    samples = models.JSONField(default=list)  # [when its run finished, the run's ID, seconds], the oldest first
    last_started_at = models.DateTimeField(db_index=True)  # of the newest of those runs

    objects = BaselineQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["series", "step", "cluster"], name="one_baseline")]

    def __str__(self) -> str:
        return f"{self.step or 'runs'} of {self.series}"


class FailureQuerySet(NamespacedQuerySet["Failure"]):
    def since(self, time: datetime) -> "FailureQuerySet":
        return self.filter(failed_at__gte=int(time.timestamp()))


class Failure(models.Model):
    """How a run last failed. It stays when the run is retried."""

    workflow = models.OneToOneField(Workflow, models.CASCADE, primary_key=True, related_name="failure")
    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False)
    namespace = models.CharField(max_length=253)
    key = models.CharField(max_length=16)  # of its group
    failed_at = models.BigIntegerField()  # in Unix seconds, which either database divides into a chart's bars quickly
    series = models.CharField(max_length=16)
    source = models.CharField(max_length=253, blank=True)  # its cron, its template, or the start of its name
    is_from_cron = models.BooleanField()
    was_shut_down = models.BooleanField()
    node_id = models.CharField(max_length=300, blank=True)
    host = models.CharField(max_length=253, blank=True)

    step = models.CharField(max_length=253, blank=True)
    reason = models.CharField(max_length=64, blank=True)
    exit_code = models.IntegerField(null=True)
    pattern = models.TextField(blank=True)

    objects = FailureQuerySet.as_manager()

    class Meta:
        # They hold all that groups are counted by, so that a month of failures is read from an index alone.
        indexes = [
            models.Index(fields=["failed_at", "key", "source", "host", "namespace", "cluster"], name="failure_time"),
            models.Index(fields=["key", "failed_at", "source", "host"], name="failure_group"),
        ]

    def __str__(self) -> str:
        return self.cause.title

    @property
    def cause(self) -> FailureCause:
        return FailureCause(self.step, self.reason, self.exit_code, self.pattern)

    @property
    def time(self) -> datetime:
        return datetime.fromtimestamp(self.failed_at, UTC)
