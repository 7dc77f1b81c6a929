from datetime import timedelta

import msgspec
from django.db import models
from django.db.models import Q
from django.utils import timezone

from reconciler.actors import Actor
from reconciler.models.base import NamespacedQuerySet, WithoutNul
from reconciler.models.cluster import Cluster
from reconciler.models.workflow import Workflow
from reconciler.rules.records import FindingRecord, as_seen_by


class IncidentQuerySet(NamespacedQuerySet["Incident"]):
    def open(self) -> "IncidentQuerySet":
        return self.filter(closed_at=None)

    def findings_on(self, row: Workflow, actor: Actor) -> list[FindingRecord]:
        """What the workflow is stuck on, the root cause first."""
        findings = (each.finding_for(actor) for each in self.visible_to(actor).filter(workflow=row).open())
        return sorted(findings, key=lambda each: each.kind != row.stuck_kind)

    def unclaimed(self) -> "IncidentQuerySet":
        return self.filter(Q(claimed_until=None) | Q(claimed_until__lte=timezone.now()))


class Incident(models.Model):
    """A finding with a life: opened when its grace period is over, and closed when its rule stops matching."""

    cluster = models.ForeignKey(Cluster, models.PROTECT)
    namespace = models.CharField(max_length=253)
    workflow = models.ForeignKey(Workflow, models.CASCADE, related_name="incidents")
    kind = models.CharField(max_length=64)
    since = models.DateTimeField()
    finding = models.JSONField(encoder=WithoutNul)
    has_safe_remedy = models.BooleanField()
    opened_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True)
    repaired_by = models.ForeignKey("Action", models.SET_NULL, null=True, related_name="repaired")
    was_repaired = models.BooleanField(default=False)  # by an action whose record has been pruned
    claimed_until = models.DateTimeField(null=True)  # no other unattended repair starts before this

    objects = IncidentQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["workflow", "kind"], condition=Q(closed_at=None), name="one_open_incident")
        ]

    def __str__(self) -> str:
        return f"{self.kind} #{self.pk}"

    @property
    def state(self) -> str:
        if self.closed_at is None:
            return "open"
        return "repaired" if self.repaired_by_id or self.was_repaired else "cleared"

    def finding_for(self, actor: Actor) -> FindingRecord:
        return as_seen_by(msgspec.convert(self.finding, FindingRecord), actor)

    def claim(self, length: timedelta) -> bool:
        """True for exactly one of the processes that ask."""
        return bool(
            Incident.objects.filter(pk=self.pk).open().unclaimed().update(claimed_until=timezone.now() + length)
        )
