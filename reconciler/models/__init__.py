"""The ORM models, which the console and the reconciler share."""

from reconciler.db.transactions import exclusive
from reconciler.models.action import MAX_REASON_LENGTH, Action
from reconciler.models.alert import Alert, AlertQuerySet, Mention
from reconciler.models.base import compress, decompress
from reconciler.models.batch import OUTCOMES, PREVIEW_LASTS, Batch, BatchItem, BatchItemQuerySet, BatchQuerySet
from reconciler.models.brakes import Breaker, Pause
from reconciler.models.cluster import CLOCK, UNSTORED, Cluster, Coverage, Lease
from reconciler.models.cron import CronWorkflow, CronWorkflowQuerySet, Tick
from reconciler.models.history import Baseline, Failure, FailureQuerySet
from reconciler.models.incident import Incident, IncidentQuerySet, Remark
from reconciler.models.label import Label, LabelSet
from reconciler.models.log_tail import LogTail
from reconciler.models.occurrence import Occurrence
from reconciler.models.revision import Revision
from reconciler.models.search import Wanted
from reconciler.models.workflow import BY_RETENTION, UNFINISHED, UNLEARNT, Workflow, WorkflowBody, WorkflowQuerySet

__all__ = [
    "BY_RETENTION",
    "CLOCK",
    "MAX_REASON_LENGTH",
    "OUTCOMES",
    "PREVIEW_LASTS",
    "UNFINISHED",
    "UNLEARNT",
    "UNSTORED",
    "Action",
    "Alert",
    "AlertQuerySet",
    "Baseline",
    "Batch",
    "BatchItem",
    "BatchItemQuerySet",
    "BatchQuerySet",
    "Breaker",
    "Cluster",
    "Coverage",
    "CronWorkflow",
    "CronWorkflowQuerySet",
    "Failure",
    "FailureQuerySet",
    "Incident",
    "IncidentQuerySet",
    "Label",
    "LabelSet",
    "Lease",
    "LogTail",
    "Mention",
    "Occurrence",
    "Pause",
    "Remark",
    "Revision",
    "Tick",
    "Wanted",
    "Workflow",
    "WorkflowBody",
    "WorkflowQuerySet",
    "compress",
    "decompress",
    "exclusive",
]
