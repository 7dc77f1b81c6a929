"""The kinds of object that tests handle, and where the API serves each."""

from dataclasses import dataclass

ARGO = "argoproj.io/v1alpha1"
RBAC = "rbac.authorization.k8s.io/v1"


@dataclass(frozen=True)
class Kind:
    name: str
    api_version: str = "v1"
    namespaced: bool = True
    status_subresource: bool = False

    @property
    def plural(self):
        return self.name.lower() + "s"

    def path(self, namespace=None, name=None, subresource=None):
        root = "/api/v1" if self.api_version == "v1" else f"/apis/{self.api_version}"
        scope = f"namespaces/{namespace}" if namespace and self.namespaced else None
        return "/".join(filter(None, (root, scope, self.plural, name, subresource)))

    def definition(self):
        """A CRD that accepts any fields, so that one API server suits every version of Argo."""
        group, version = self.api_version.split("/")
        served = {
            "name": version,
            "served": True,
            "storage": True,
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
        }
        if self.status_subresource:
            served["subresources"] = {"status": {}}
        return {
            "metadata": {"name": f"{self.plural}.{group}"},
            "spec": {
                "group": group,
                "names": {"kind": self.name, "plural": self.plural},
                "scope": "Namespaced" if self.namespaced else "Cluster",
                "versions": [served],
            },
        }


ARGO_KINDS = [
    Kind("CronWorkflow", ARGO),
    Kind("Workflow", ARGO),
    Kind("WorkflowTemplate", ARGO),
    Kind("ClusterWorkflowTemplate", ARGO, namespaced=False),
    Kind("WorkflowTaskResult", ARGO),
    Kind("WorkflowTaskSet", ARGO, status_subresource=True),
    Kind("WorkflowArtifactGCTask", ARGO, status_subresource=True),
    Kind("WorkflowEventBinding", ARGO),
]
ACCESS_KINDS = [
    Kind("ServiceAccount"),
    Kind("Role", RBAC),
    Kind("RoleBinding", RBAC),
    Kind("ClusterRole", RBAC, namespaced=False),
    Kind("ClusterRoleBinding", RBAC, namespaced=False),
]
_OTHER_KINDS = [
    Kind("Pod", status_subresource=True),
    Kind("ConfigMap"),
    Kind("Event"),
    Kind("Secret"),
    Kind("PersistentVolumeClaim", status_subresource=True),
    Kind("ResourceQuota", status_subresource=True),
    Kind("Deployment", "apps/v1", status_subresource=True),
    Kind("Lease", "coordination.k8s.io/v1"),
    Kind("Node", namespaced=False, status_subresource=True),
]
KINDS = {kind.name: kind for kind in (*ARGO_KINDS, *_OTHER_KINDS, *ACCESS_KINDS)}
