from typing import cast

from django.db import models

from reconciler import Door
from reconciler.models.base import ONE_SUBJECT, NamespacedQuerySet, WithoutNul
from reconciler.models.cluster import Cluster
from reconciler.models.cron import CronWorkflow
from reconciler.models.workflow import Workflow

MAX_REASON_LENGTH = 1000


class ActionQuerySet(NamespacedQuerySet["Action"]):
    def under_way(self) -> "ActionQuerySet":
        return self.filter(ended_at=None)

    def attempts(self) -> "ActionQuerySet":
        """Those that count against the brakes."""
        return self.filter(Action.UNATTENDED).exclude(outcome=Action.Outcome.SKIPPED)

    def for_display(self) -> "ActionQuerySet":
        return self.select_related("workflow__cluster", "cron", "cluster", "batch_item").defer(
            "case_before", "batch_item__agreed"
        )


class Action(models.Model):
    """The audit record of one plan: who, why, the state before, each write, and what came of it."""

    class State(models.TextChoices):
        QUEUED = "queued"
        WRITING = "writing"
        VERIFYING = "verifying"
        ENDED = "ended"

    class Outcome(models.TextChoices):
        VERIFIED = "verified", "Worked"
        UNVERIFIED = "unverified", "Not seen to work"
        FAILED = "failed", "Failed"
        SKIPPED = "skipped", "Skipped"

    UNATTENDED = models.Q(door=Door.UNATTENDED, follows=None)

    cluster = models.ForeignKey(Cluster, models.PROTECT)
    namespace = models.CharField(max_length=253)
    workflow = models.ForeignKey(Workflow, models.PROTECT, related_name="actions", null=True)
    cron = models.ForeignKey(CronWorkflow, models.PROTECT, related_name="actions", null=True)
    follows = models.ForeignKey("self", models.SET_NULL, null=True, related_name="follow_ups")
    name = models.CharField(max_length=64)
    kind = models.CharField(max_length=64, blank=True)  # of the finding that it repairs

    actor = models.CharField(max_length=253)
    door = models.CharField(max_length=16)
    address = models.CharField(max_length=64, blank=True)
    token = models.CharField(max_length=130, blank=True, default="")  # its label
    kubernetes_user = models.CharField(max_length=253)
    reason = models.TextField(blank=True)
    request_key = models.CharField(max_length=64, blank=True)  # of the actor and their idempotency key
    request_digest = models.CharField(max_length=64, blank=True)  # of what was asked under that key

    preview = models.JSONField(encoder=WithoutNul)  # what was agreed to
    goal = models.JSONField(null=True, encoder=WithoutNul)
    case_before = models.BinaryField(null=True)  # a List of every object read, in zstd
    writes = models.JSONField(default=list, encoder=WithoutNul)  # each is recorded before it is sent
    progress = models.JSONField(null=True)  # the steps sent after the plan; null until the plan itself is sent

    state = models.CharField(max_length=16, choices=State, default=State.QUEUED)
    outcome = models.CharField(max_length=16, choices=Outcome, blank=True)
    detail = models.TextField(blank=True)
    created_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    claimed_until = models.DateTimeField()

    objects = ActionQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["workflow"], condition=models.Q(state__in=["queued", "writing"]), name="one_writer_per_workflow"
            ),
            models.UniqueConstraint(fields=["request_key"], condition=~models.Q(request_key=""), name="one_per_key"),
            models.UniqueConstraint(
                fields=["cron"], condition=models.Q(state__in=["queued", "writing"]), name="one_writer_per_cron"
            ),
            models.CheckConstraint(condition=ONE_SUBJECT, name="action_has_one_subject"),
        ]
        indexes = [
            models.Index(fields=["claimed_until"], condition=models.Q(ended_at=None), name="action_under_way"),
            models.Index(fields=["created_at"], name="action_created"),
        ]

    def __str__(self) -> str:
        return f"{self.name} #{self.pk}"

    @property
    def subject(self) -> Workflow | CronWorkflow:
        return cast(Workflow | CronWorkflow, self.workflow or self.cron)

    @property
    def may_have_written(self) -> bool:
        return any(write["result"] in ("applied", "unknown") for write in self.writes)

    @property
    def batch_id(self) -> int | None:
        return self.batch_item.batch_id if hasattr(self, "batch_item") else None
