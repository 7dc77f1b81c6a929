from datetime import timedelta

from django.db import models
from django.db.models import Q
from django.utils import timezone

from reconciler.models.base import WithoutNul

LEASE = timedelta(seconds=15)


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
        return self.filter(held_until__gt=timezone.now())


class Coverage(models.Model):
    """Who mirrors a namespace of a cluster, or all of them, and how fresh that mirror is."""

    cluster = models.ForeignKey(Cluster, models.CASCADE)
    namespace = models.CharField(max_length=253, blank=True)
    holder = models.CharField(max_length=64, blank=True)
    held_until = models.DateTimeField(null=True)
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
        return bool(self.fresh_at and not self.problem and timezone.now() - self.fresh_at < 2 * LEASE)

    def hold(self, holder: str) -> bool:
        """Take the lease, or renew it."""
        now = timezone.now()
        free = Q(holder=holder) | Q(held_until=None) | Q(held_until__lte=now)
        return bool(Coverage.objects.filter(free, pk=self.pk).update(holder=holder, held_until=now + LEASE))

    def release(self, holder: str) -> None:
        Coverage.objects.filter(pk=self.pk, holder=holder).update(holder="", held_until=None)
