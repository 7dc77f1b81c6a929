"""What an export holds, and how a stored record is written as JSON and read back."""

import base64
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.apps import apps
from django.conf import settings
from django.db import models

KIND = "RefloatArchive"
FORMAT = 1
RUN = "run"
END = "end"
_DERIVED = ("id", "revision", "label_set", "is_learnt", "title", "keywords")


@dataclass(frozen=True)
class Table:
    name: str
    label: str
    identity: tuple[str, ...]  # the same record, in whichever database

    @cached_property
    def model(self) -> Any:
        return apps.get_model(self.label)

    @cached_property
    def fields(self) -> dict[str, Any]:
        return {field.name: field for field in self.model._meta.concrete_fields if field.name not in _DERIVED}


# Each refers only to those above it, and to earlier records of its own.
TABLES = (
    Table("cluster", "reconciler.Cluster", ("key",)),
    Table("user", settings.AUTH_USER_MODEL, ("username",)),
    Table("binding", "access.Binding", ("subject", "role", "cluster_name", "namespace")),
    Table("token", "access.Token", ("digest",)),
    Table(RUN, "reconciler.Workflow", ("cluster", "uid")),
    Table("cron", "reconciler.CronWorkflow", ("cluster", "uid")),
    Table("tick", "reconciler.Tick", ("cron", "at")),
    Table("action", "reconciler.Action", ("workflow", "cron", "created_at", "name")),
    Table("incident", "reconciler.Incident", ("workflow", "cron", "kind", "opened_at")),
    Table("remark", "reconciler.Remark", ("incident", "created_at", "actor")),
    Table("occurrence", "reconciler.Occurrence", ("created_at", "actor", "name")),
    Table("pause", "reconciler.Pause", ("began_at", "actor")),
    Table("breaker", "reconciler.Breaker", ("cluster", "kind", "opened_at")),
    Table("alert", "reconciler.Alert", ("key", "receiver", "event")),
    Table("mention", "reconciler.Mention", ("incident", "receiver")),
    Table("log_tail", "reconciler.LogTail", ("workflow", "pod_uid", "container")),
    Table("batch", "reconciler.Batch", ("cluster", "created_at", "actor")),
    Table("batch_item", "reconciler.BatchItem", ("batch", "workflow")),
)


def read_value(field: Any, value: Any) -> Any:
    """Raises ValueError or Django's ValidationError for what the column could not hold."""
    if value is None and not field.null:
        raise ValueError(f"its {field.name} is null")
    if value is None or isinstance(field, models.JSONField):
        return value
    if isinstance(field, models.BinaryField):
        return base64.b64decode(value, validate=True)
    parsed = field.to_python(value)
    if isinstance(parsed, str) and ("\0" in parsed or len(parsed) > (field.max_length or len(parsed))):
        raise ValueError(f"its {field.name} is too long, or is not text")
    if isinstance(parsed, int):
        field.run_validators(parsed)
    return parsed
