from reconciler.db.transactions import exclusive
from reconciler.models.action import Action
from reconciler.models.alert import Alert, Mention
from reconciler.models.batch import Batch, BatchItem
from reconciler.models.brakes import Breaker, Pause
from reconciler.models.cluster import Cluster, Coverage
from reconciler.models.incident import Incident, Remark
from reconciler.models.label import Label, LabelSet
from reconciler.models.log_tail import LogTail
from reconciler.models.occurrence import Occurrence
from reconciler.models.revision import Revision
from reconciler.models.workflow import Workflow, WorkflowBody

__all__ = [
    "Action",
    "Alert",
    "Batch",
    "BatchItem",
    "Breaker",
    "Cluster",
    "Coverage",
    "Incident",
    "Label",
    "LabelSet",
    "LogTail",
    "Mention",
    "Occurrence",
    "Pause",
    "Remark",
    "Revision",
    "Workflow",
    "WorkflowBody",
    "exclusive",
]
