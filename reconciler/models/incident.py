import msgspec
from django.db import models
from django.db.models import Q

from reconciler import Actor
from reconciler.models.base import NamespacedQuerySet, WithoutNul
from reconciler.models.cluster import Cluster
from reconciler.models.workflow import Workflow
from reconciler.policy.verdicts import QUIET
from reconciler.rules import FindingRecord, as_seen_by


class IncidentQuerySet(NamespacedQuerySet["Incident"]):
    def open(self) -> "IncidentQuerySet":
        return self.filter(closed_at=None)

    def findings_on(self, row: Workflow, actor: Actor) -> list[FindingRecord]:
        """What the workflow is stuck on, the root cause first."""
        findings = (incident.finding_for(actor) for incident in self.visible_to(actor).filter(workflow=row).open())
        return sorted(findings, key=lambda finding: finding.kind != row.stuck_kind)

    def roots(self) -> "IncidentQuerySet":
        """One for each stuck workflow: its root cause."""
        return self.open().filter(kind=models.F("workflow__stuck_kind"))

    def loud(self) -> "IncidentQuerySet":
        """Neither muted nor ignored."""
        return self.exclude(standing__in=QUIET)


class Incident(models.Model):
    """A finding with a life: opened when its grace period is over, and closed when its rule stops matching."""

    cluster = models.ForeignKey(Cluster, models.PROTECT)
    namespace = models.CharField(max_length=253)
    workflow = models.ForeignKey(Workflow, models.CASCADE, related_name="incidents")
    kind = models.CharField(max_length=64)
    since = models.DateTimeField()
    finding = models.JSONField(encoder=WithoutNul)
    is_exempt = models.BooleanField(default=False)  # by its workflow's annotation
    opened_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True)
    repaired_by = models.ForeignKey("Action", models.SET_NULL, null=True, related_name="repaired")
    was_repaired = models.BooleanField(default=False)  # by an action whose record has been pruned

    acknowledged_by = models.CharField(max_length=253, blank=True)
    muted_until = models.DateTimeField(null=True)

    standing = models.CharField(max_length=16, blank=True)  # a Standing; empty until it has been put to the policy
    verdict = models.TextField(blank=True)
    verdict_until = models.DateTimeField(null=True)
    due_since = models.DateTimeField(null=True)
    refused_at = models.DateTimeField(null=True)  # when an unattended repair last could not even be queued
    refusal = models.TextField(blank=True)

    objects = IncidentQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["workflow", "kind"], condition=Q(closed_at=None), name="one_open_incident")
        ]
        indexes = [
            models.Index(fields=["since"], name="incident_since"),
            models.Index(fields=["opened_at"], name="incident_opened"),
        ]

    def __str__(self) -> str:
        return f"{self.kind} #{self.pk}"

    @property
    def state(self) -> str:
        if self.closed_at is None:
            return "open"
        return "repaired" if self.repaired_by_id or self.was_repaired else "cleared"

    def finding_for(self, actor: Actor) -> FindingRecord:
        return as_seen_by(msgspec.convert(self.finding, FindingRecord), actor.at(self.cluster_id))


class Remark(models.Model):
    """What a person said or decided about an incident."""

    class What(models.TextChoices):
        ACKNOWLEDGE = "acknowledge", "is on it"
        RELEASE = "release", "handed it back"
        NOTE = "note", "noted"
        MUTE = "mute", "muted it"
        UNMUTE = "unmute", "unmuted it"

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="remarks")
    actor = models.CharField(max_length=253)
    what = models.CharField(max_length=16, choices=What)
    text = models.TextField(blank=True)
    until = models.DateTimeField(null=True)  # of a mute
    created_at = models.DateTimeField()

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        return f"{self.actor} {self.get_what_display()}"
