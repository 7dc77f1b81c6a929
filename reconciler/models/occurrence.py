from django.db import models

from reconciler import Actor
from reconciler.models.base import NamespacedQuerySet
from reconciler.models.cluster import Cluster


class OccurrenceQuerySet(NamespacedQuerySet["Occurrence"]):
    def visible_to(self, actor: Actor) -> "OccurrenceQuerySet":
        """What is about no cluster, such as a sign-in, is for overall admins alone."""
        placed = super().visible_to(actor).exclude(cluster=None)
        return placed | self.filter(cluster=None) if actor.is_overall_admin else placed


class Occurrence(models.Model):
    """An audit record that is no Action: an attempt that was refused, or a change within Refloat itself."""

    class Outcome(models.TextChoices):
        DONE = "done"
        REFUSED = "refused"

    created_at = models.DateTimeField(db_index=True)
    actor = models.CharField(max_length=253, blank=True)
    door = models.CharField(max_length=16)
    address = models.CharField(max_length=64, blank=True)
    token = models.CharField(max_length=130, blank=True, default="")  # its label
    name = models.CharField(max_length=64)
    outcome = models.CharField(max_length=16, choices=Outcome)
    detail = models.TextField(blank=True)
    reason = models.TextField(blank=True)
    # By name, so that the record outlasts the run.
    cluster = models.ForeignKey(Cluster, models.PROTECT, null=True, db_index=False)
    namespace = models.CharField(max_length=253, blank=True)
    workflow_name = models.CharField(max_length=253, blank=True)
    workflow_uid = models.CharField(max_length=128, blank=True)

    objects = OccurrenceQuerySet.as_manager()

    def __str__(self) -> str:
        return f"{self.name} by {self.actor}"
