from django.db import models

from reconciler.models.workflow import Workflow


class LogTail(models.Model):
    """The last lines of a container of a failed pod, kept so that they outlast it."""

    workflow = models.ForeignKey(Workflow, models.CASCADE, related_name="log_tails", db_index=False)
    pod_uid = models.CharField(max_length=128)
    container = models.CharField(max_length=253)
    text = models.BinaryField()  # in zstd
    kept_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workflow", "pod_uid", "container"], name="one_log_tail")]

    def __str__(self) -> str:
        return f"{self.container} of pod {self.pod_uid}"
