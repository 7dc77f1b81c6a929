import hashlib
from typing import cast

import msgspec
from django.db import models
from django.db.models import Q

from reconciler import Actor
from reconciler.models.base import ONE_SUBJECT, NamespacedQuerySet, WithoutNul
from reconciler.models.cluster import Cluster
from reconciler.models.cron import CronWorkflow
from reconciler.models.workflow import Workflow
from reconciler.policy.verdicts import QUIET
from reconciler.rules import Category, FindingRecord, as_seen_by


class IncidentQuerySet(NamespacedQuerySet["Incident"]):
    def open(self) -> "IncidentQuerySet":
        return self.filter(closed_at=None)

    def stuck(self) -> "IncidentQuerySet":
        return self.filter(category=Category.STUCK)

    def of_diagnoses(self) -> "IncidentQuerySet":
        """Those that follow their workflow's diagnosis. One about failures only points to the first of them."""
        return self.exclude(category=Category.FAILING)

    def findings_on(self, row: Workflow, actor: Actor) -> list[FindingRecord]:
        """What the workflow is stuck on, the root cause first."""
        findings = (
            incident.finding_for(actor) for incident in self.visible_to(actor).filter(workflow=row).open().stuck()
        )
        return sorted(findings, key=lambda finding: finding.kind != row.stuck_kind)

    def roots(self) -> "IncidentQuerySet":
        """One for each stuck workflow: its root cause."""
        return self.open().filter(kind=models.F("workflow__stuck_kind"))

    def leading(self) -> "IncidentQuerySet":
        """All that may need a person: the root causes, and what is open without being stuck."""
        return self.open().filter(Q(kind=models.F("workflow__stuck_kind")) | ~Q(category=Category.STUCK))

    def sharing_the_cause_of(self, incident: "Incident | None") -> "IncidentQuerySet":
        """The leading ones of other runs and crons."""
        if incident is None or not incident.cause_key:
            return self.none()
        others = self.leading().filter(cause_key=incident.cause_key).exclude(pk=incident.pk)
        return others.exclude(workflow=incident.workflow_id) if incident.workflow_id else others

    def with_subjects(self) -> "IncidentQuerySet":
        return self.select_related("workflow", "cron")

    def loud(self) -> "IncidentQuerySet":
        """Neither muted nor ignored."""
        return self.exclude(standing__in=QUIET)


class Incident(models.Model):
    """A finding with a life: opened when its grace period is over, and closed when its rule stops matching."""

    cluster = models.ForeignKey(Cluster, models.PROTECT)
    namespace = models.CharField(max_length=253)
    workflow = models.ForeignKey(Workflow, models.CASCADE, related_name="incidents", null=True)
    cron = models.ForeignKey(CronWorkflow, models.CASCADE, related_name="incidents", null=True)
    category = models.CharField(max_length=16, default=Category.STUCK.value)
    cause_key = models.CharField(max_length=16, blank=True)  # open incidents with the same one are one item
    is_behind = models.BooleanField(default=False)  # it only waits for another run, and has that one's key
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
            models.UniqueConstraint(fields=["workflow", "kind"], condition=Q(closed_at=None), name="one_open_incident"),
            models.UniqueConstraint(fields=["cron"], condition=Q(closed_at=None), name="one_open_cron_incident"),
            models.CheckConstraint(condition=ONE_SUBJECT, name="incident_has_one_subject"),
        ]
        indexes = [
            models.Index(fields=["since"], name="incident_since"),
            models.Index(fields=["opened_at"], name="incident_opened"),
            models.Index(fields=["cause_key", "closed_at"], name="incident_cause"),
            models.Index(fields=["category"], condition=Q(closed_at=None), name="incident_open"),
        ]

    def __str__(self) -> str:
        return f"{self.kind} #{self.pk}"

    @property
    def state(self) -> str:
        if self.closed_at is None:
            return "open"
        return "repaired" if self.repaired_by_id or self.was_repaired else "cleared"

    @property
    def subject(self) -> Workflow | CronWorkflow:
        return cast(Workflow | CronWorkflow, self.workflow or self.cron)

    def own_cause_key(self, cluster_key: str) -> str:
        """Return the key that it has unless it waits behind another run. No database ID goes into it."""
        shared = self.finding.get("cause_key") or (self.subject.uid, self.kind)
        return hashlib.blake2s(msgspec.json.encode((cluster_key, shared)), digest_size=8).hexdigest()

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
    covers_cluster = models.BooleanField(default=False)  # its maker is an operator in every namespace
    created_at = models.DateTimeField()

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        return f"{self.actor} {self.get_what_display()}"
