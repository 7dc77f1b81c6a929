from collections.abc import Collection
from datetime import datetime

from django.db import models
from django.db.models import Count, Min, Q

from reconciler.models.base import NamespacedQuerySet, WithoutNul
from reconciler.models.brakes import Breaker
from reconciler.models.cluster import Cluster
from reconciler.models.incident import Incident
from reconciler.models.workflow import Workflow


class AlertQuerySet(NamespacedQuerySet["Alert"]):
    def waiting(self) -> "AlertQuerySet":
        """Not yet taken by their receiver."""
        return self.filter(sent_at=None)

    def unended(self) -> "AlertQuerySet":
        """Those that told of something which is still going on."""
        return self.filter(event="opened", ended_at=None)

    def backlogs(self) -> dict[str, tuple[int, datetime, str]]:
        """By receiver: how many wait, since when, and the last error."""
        waiting = self.waiting()
        totals = waiting.values_list("receiver").annotate(Count("pk"), Min("created_at")).order_by("receiver")
        errors = waiting.exclude(error="").order_by("-tried_at").values_list("error", flat=True)
        return {name: (size, since, errors.filter(receiver=name).first() or "") for name, size, since in totals}

    def erase(self, workflow_ids: Collection[int]) -> None:
        """Their keys stay, so that what was opened at a receiver can still be ended."""
        for alert in self.filter(workflow__in=workflow_ids):
            self.filter(pk=alert.pk).update(
                message=alert.message | {"summary": "", "reason": "", "next_step": "", "title": alert.message["kind"]}
            )


class Alert(models.Model):
    """One message for one receiver. Those not yet sent are the outbox."""

    cluster = models.ForeignKey(Cluster, models.PROTECT)
    receiver = models.CharField(max_length=64)  # its name; the URL is a secret, and is never stored
    key = models.CharField(max_length=64)
    event = models.CharField(max_length=16)  # opened, ended, or an update with its number
    about = models.CharField(max_length=16)  # as in its message
    namespace = models.CharField(max_length=253, blank=True)
    workflow = models.ForeignKey(Workflow, models.SET_NULL, null=True, related_name="+")
    breaker = models.ForeignKey(Breaker, models.SET_NULL, null=True, related_name="alerts")
    message = models.JSONField(encoder=WithoutNul)
    created_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)  # when the alert that ends this one was queued

    attempts = models.IntegerField(default=0)
    tried_at = models.DateTimeField(null=True)
    next_try_at = models.DateTimeField()  # while a process is sending it, when that one's claim expires
    error = models.TextField(blank=True)
    sent_at = models.DateTimeField(null=True)

    objects = AlertQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["key", "receiver", "event"], name="one_alert")]
        indexes = [models.Index(fields=["receiver"], condition=Q(sent_at=None), name="alert_waiting")]

    def __str__(self) -> str:
        return f"{self.key} {self.event} for {self.receiver}"


class Mention(models.Model):
    """That a receiver is told of an incident, by an alert of its own or as part of a storm."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="mentions")
    receiver = models.CharField(max_length=64)
    alert = models.ForeignKey(Alert, models.CASCADE, related_name="mentions")
    created_at = models.DateTimeField(db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["incident", "receiver"], name="one_mention")]

    def __str__(self) -> str:
        return f"incident {self.incident_id} for {self.receiver}"
