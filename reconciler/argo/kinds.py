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

    @property
    def plural(self) -> str:
        return self.lower() + "s"

    @property
    def api_version(self) -> str:
        return "v1" if self in (Kind.POD, Kind.CONFIG_MAP) else "argoproj.io/v1alpha1"

    @property
    def is_namespaced(self) -> bool:
        return self is not Kind.CLUSTER_TEMPLATE
