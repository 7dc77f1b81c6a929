from reconciler.models.action import Action
from reconciler.models.cluster import Cluster, Coverage
from reconciler.models.incident import Incident
from reconciler.models.revision import Revision
from reconciler.models.workflow import Workflow, WorkflowBody

__all__ = ["Action", "Cluster", "Coverage", "Incident", "Revision", "Workflow", "WorkflowBody"]
