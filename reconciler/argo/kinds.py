from enum import StrEnum


class Kind(StrEnum):
    """The kinds of Kubernetes object that Refloat reads."""

    WORKFLOW = "Workflow"
    POD = "Pod"
    TASK_RESULT = "WorkflowTaskResult"
    GC_TASK = "WorkflowArtifactGCTask"
    TEMPLATE = "WorkflowTemplate"
    CLUSTER_TEMPLATE = "ClusterWorkflowTemplate"
    CRON = "CronWorkflow"
    CONFIG_MAP = "ConfigMap"
    NAMESPACE = "Namespace"

    @property
    def plural(self) -> str:
        return self.lower() + "s"

    @property
    def api_version(self) -> str:
        return "argoproj.io/v1alpha1" if "Workflow" in self else "v1"

    @property
    def is_namespaced(self) -> bool:
        return self not in (Kind.CLUSTER_TEMPLATE, Kind.NAMESPACE)
