from dataclasses import dataclass
from datetime import timedelta

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from reconciler.models.base import WithoutNul
from reconciler.utils import clock

LEASE = timedelta(seconds=15)
CLOCK = "clock"  # among the gaps: that the two clocks differ
UNSTORED = "unstored"  # likewise, for workflows that the mirror failed to store


class Cluster(models.Model):
    key = models.CharField(max_length=300, unique=True)
    name = models.CharField(max_length=253)
    server = models.TextField()

    def __str__(self) -> str:
        return self.name


class CoverageQuerySet(models.QuerySet["Coverage"]):
    def of(self, cluster_id: int, namespace: str) -> "CoverageQuerySet":
        """The rows that take in this namespace, or all namespaces when it is empty."""
        return self.filter(cluster=cluster_id, namespace__in={"", namespace})

    def watched(self) -> "CoverageQuerySet":
        return self.filter(held_until__gt=Now())


class Coverage(models.Model):
    """Who mirrors a namespace of a cluster, or all of them, and how fresh that mirror is."""

    cluster = models.ForeignKey(Cluster, models.CASCADE)
    namespace = models.CharField(max_length=253, blank=True)
    holder = models.CharField(max_length=64, blank=True)
    held_until = models.DateTimeField(null=True)
    repairer = models.CharField(max_length=64, blank=True)  # of the daemons with --apply, the one whose turn it is
    repairer_until = models.DateTimeField(null=True)
    fresh_at = models.DateTimeField(null=True)
    supervised_at = models.DateTimeField(null=True)  # when its incidents were last put to the policy
    applied_at = models.DateTimeField(null=True)  # when a single pass with --apply last began
    repairs_until = models.DateTimeField(null=True)  # until when a pass with --apply can be counted on
    problem = models.TextField(blank=True)
    gaps = models.JSONField(default=dict, encoder=WithoutNul)  # kind -> why it could not be read

    objects = CoverageQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "namespace"], name="one_coverage")]

    def __str__(self) -> str:
        return self.namespace or "all namespaces"

    @property
    def is_live(self) -> bool:
        return bool(self.fresh_at and not self.problem and clock.now() - self.fresh_at < 2 * LEASE)


@dataclass(frozen=True)
class Lease:
    """The turn to mirror a Coverage, or to repair in it. It runs by the database's clock, which all replicas share."""

    coverage: int
    holder: str
    is_for_repairs: bool = False

    def take(self) -> bool:
        who, until = self._columns
        return self._extend(Q(**{who: self.holder}) | Q(**{until: None}) | Q(**{f"{until}__lte": Now()}))

    def renew(self) -> bool:
        """False once another process has had it."""
        return self._extend(Q(**{self._columns[0]: self.holder}))

    def release(self) -> None:
        who, until = self._columns
        Coverage.objects.filter(pk=self.coverage, **{who: self.holder}).update(**{who: "", until: None})

    @property
    def _columns(self) -> tuple[str, str]:
        return ("repairer", "repairer_until") if self.is_for_repairs else ("holder", "held_until")

    def _extend(self, condition: Q) -> bool:
        who, until = self._columns
        return bool(
            Coverage.objects.filter(condition, pk=self.coverage).update(**{who: self.holder, until: Now() + LEASE})
        )
