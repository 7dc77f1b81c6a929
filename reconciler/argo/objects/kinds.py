from enum import StrEnum


class Kind(StrEnum):
    """The kinds of Kubernetes object that Refloat reads."""

    WORKFLOW = "Workflow"
    POD = "Pod"
    TASK_RESULT = "WorkflowTaskResult"
    TASK_SET = "WorkflowTaskSet"
    GC_TASK = "WorkflowArtifactGCTask"
    TEMPLATE = "WorkflowTemplate"
    CLUSTER_TEMPLATE = "ClusterWorkflowTemplate"
    CRON = "CronWorkflow"
    CONFIG_MAP = "ConfigMap"
    DEPLOYMENT = "Deployment"
    EVENT = "Event"
    LEASE = "Lease"
    KUBE_NODE = "Node"  # not to be confused with the nodes of a workflow
    NAMESPACE = "Namespace"

    @property
    def plural(self) -> str:
        return self.lower() + "s"

    @property
    def api_version(self) -> str:
        others = {"Deployment": "apps/v1", "Lease": "coordination.k8s.io/v1"}
        return "argoproj.io/v1alpha1" if "Workflow" in self else others.get(self, "v1")

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def is_namespaced(self) -> bool:
        return self not in (Kind.CLUSTER_TEMPLATE, Kind.KUBE_NODE, Kind.NAMESPACE)
