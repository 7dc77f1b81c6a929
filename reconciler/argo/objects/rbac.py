"""One right, in the terms of Kubernetes RBAC."""

from typing import NamedTuple

from reconciler.argo.objects.kinds import Kind

REVIEWS = "subjectaccessreviews"
METRICS = "pods.metrics.k8s.io"  # as kubectl writes it
_GROUPS = {kind.plural: kind.group for kind in Kind} | {REVIEWS: "authorization.k8s.io", METRICS: "metrics.k8s.io"}


class Subject(NamedTuple):
    user: str
    groups: tuple[str, ...] = ()

    @classmethod
    def service_account(cls, namespace: str, name: str) -> "Subject":
        groups = ("system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{namespace}")
        return cls(f"system:serviceaccount:{namespace}:{name}", groups)


class Access(NamedTuple):
    verb: str
    resource: str  # a plural, with any subresource after a slash
    namespace: str  # empty for the whole cluster

    @property
    def group(self) -> str:
        return _GROUPS[self.resource.partition("/")[0]]

    @property
    def in_its_group(self) -> str:
        """Return the resource as a rule names it."""
        return self.resource.partition(".")[0]
