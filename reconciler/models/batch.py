from django.db import models

from reconciler.models.action import Action
from reconciler.models.base import NamespacedQuerySet
from reconciler.models.cluster import Cluster
from reconciler.models.workflow import Workflow


class Batch(models.Model):
    """One action on a set of workflows, which is frozen when the preview is made."""

    cluster = models.ForeignKey(Cluster, models.PROTECT)
    created_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"batch #{self.pk}"


class BatchItem(models.Model):
    batch = models.ForeignKey(Batch, models.CASCADE, related_name="items")
    namespace = models.CharField(max_length=253)
    workflow = models.ForeignKey(Workflow, models.PROTECT, related_name="+")
    action = models.OneToOneField(Action, models.SET_NULL, null=True, related_name="batch_item")

    objects = NamespacedQuerySet["BatchItem"].as_manager()

    def __str__(self) -> str:
        return f"item #{self.pk}"
