from django.db import models


class Label(models.Model):
    """A workflow's label, in a row of its own so that selectors can use an index."""

    workflow = models.ForeignKey("Workflow", models.CASCADE, related_name="labels", db_index=False)
    key = models.CharField(max_length=317)
    value = models.CharField(max_length=63, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workflow", "key"], name="one_value_per_label")]
        indexes = [models.Index(fields=["key", "value", "workflow"], name="label_lookup")]

    def __str__(self) -> str:
        return f"{self.key}={self.value}"
