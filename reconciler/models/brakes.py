from django.db import models
from django.db.models import Q

from reconciler import EVERY_CLUSTER, EVERY_NAMESPACE, Actor
from reconciler.models.cluster import Cluster
from reconciler.utils import clock


class PauseQuerySet(models.QuerySet["Pause"]):
    def current(self) -> "Pause | None":
        return self.filter(Q(ended_at=None) | Q(ended_at__gt=clock.now())).order_by("-pk").first()


class Pause(models.Model):
    """While one lasts, nothing is repaired unattended in any cluster."""

    actor = models.CharField(max_length=253)
    reason = models.TextField()
    began_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)  # in the future, for one that ends by itself
    ended_by = models.CharField(max_length=253, blank=True)

    objects = PauseQuerySet.as_manager()

    def __str__(self) -> str:
        return f"pause by {self.actor}"


class BreakerQuerySet(models.QuerySet["Breaker"]):
    def visible_to(self, actor: Actor) -> "BreakerQuerySet":
        clusters = {grant.cluster for grant in actor.grants}
        return self if EVERY_CLUSTER in clusters else self.filter(cluster__in=clusters)

    def open(self) -> "BreakerQuerySet":
        return self.filter(closed_at=None)


class Breaker(models.Model):
    """One opening of the circuit breaker for a kind in a cluster."""

    cluster = models.ForeignKey(Cluster, models.PROTECT)
    kind = models.CharField(max_length=64)
    reason = models.TextField()
    opened_at = models.DateTimeField()
    cooling_since = models.DateTimeField()  # when it opened, or its last trial failed
    trial = models.ForeignKey("Action", models.SET_NULL, null=True, related_name="+")
    closed_at = models.DateTimeField(null=True)
    closed_by = models.CharField(max_length=253, blank=True)  # empty when a trial closed it

    objects = BreakerQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "kind"], condition=Q(closed_at=None), name="one_open_breaker")
        ]

    def __str__(self) -> str:
        return f"breaker for {self.kind}"

    def reason_for(self, actor: Actor) -> str:
        """It counts the runs of every namespace."""
        return self.reason if actor.is_overall_admin or actor.at(self.cluster_id).sees(EVERY_NAMESPACE) else ""
