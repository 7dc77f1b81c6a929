import msgspec
from django.db import models

from reconciler.argo import Cron
from reconciler.models.base import NamespacedQuerySet, WithoutNul
from reconciler.models.cluster import Cluster
from reconciler.rules.crons import ENDED_BY_STOP_STRATEGY


class CronWorkflowQuerySet(NamespacedQuerySet["CronWorkflow"]):
    def live(self) -> "CronWorkflowQuerySet":
        return self.filter(gone_at=None)

    def worst_first(self) -> "CronWorkflowQuerySet":
        is_fine = models.ExpressionWrapper(models.Q(problem=""), models.BooleanField())
        return self.select_related("cluster").order_by("-is_stopped", is_fine, "namespace", "name", "pk")


class CronWorkflow(models.Model):
    """A schedule as it was last seen. Its spec is not stored: actions read that from the cluster."""

    cluster = models.ForeignKey(Cluster, models.PROTECT, db_index=False)
    uid = models.CharField(max_length=128)
    namespace = models.CharField(max_length=253)
    name = models.CharField(max_length=253)
    resource_version = models.CharField(max_length=64)
    labels = models.JSONField(default=dict, encoder=WithoutNul)
    schedules = models.JSONField(default=list, encoder=WithoutNul)
    zone = models.CharField(max_length=64, blank=True)
    has_fixed_ticks = models.BooleanField(default=True)
    policy = models.CharField(max_length=32)
    created_at = models.DateTimeField()
    last_scheduled_at = models.DateTimeField(null=True)
    next_at = models.DateTimeField(null=True)  # the first tick that has not been recorded

    hindrance = models.CharField(max_length=16, blank=True)  # what would keep a tick from starting a run
    why = models.TextField(blank=True)  # the same, in words
    problem = models.TextField(blank=True)  # its finding's summary, also within the grace period
    is_stopped = models.BooleanField(default=False)  # it has an open incident

    watched_since = models.DateTimeField()
    excused_until = models.DateTimeField(null=True)  # when its hindrance was last seen to change
    recorded_until = models.DateTimeField()  # its ticks up to then are stored
    gone_at = models.DateTimeField(null=True)

    objects = CronWorkflowQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "uid"], name="one_record_per_cron")]
        indexes = [models.Index(fields=["namespace", "name"], name="cron_name")]

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def is_suspended(self) -> bool:
        return self.hindrance == "suspended"

    @property
    def has_ended(self) -> bool:
        """By its stop strategy, which cannot be undone."""
        return self.is_suspended and self.why == ENDED_BY_STOP_STRATEGY

    def as_schedule(self) -> Cron:
        """Return as much of the object as tells its ticks."""
        return msgspec.convert({"metadata": {}, "spec": {"schedules": self.schedules, "timezone": self.zone}}, Cron)


class Tick(models.Model):
    """A time at which a cron was due. Argo keeps no trace of those that it skipped."""

    class State(models.TextChoices):
        RAN = "ran"
        MISSED = "missed"
        UNKNOWN = "unknown"  # it passed while Refloat was not looking, and no run of it is left

    cron = models.ForeignKey(CronWorkflow, models.CASCADE, related_name="ticks", db_index=False)
    at = models.DateTimeField()
    state = models.CharField(max_length=16, choices=State)
    hindrance = models.CharField(max_length=16, blank=True)
    why = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cron", "at"], name="one_tick")]

    def __str__(self) -> str:
        return f"{self.at} of cron {self.cron_id}"
