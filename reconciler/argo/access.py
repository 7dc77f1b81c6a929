"""One right, in the terms of Kubernetes RBAC."""

from typing import NamedTuple

from reconciler.argo.kinds import Kind

REVIEWS = "subjectaccessreviews"
_GROUPS = {kind.plural: kind.group for kind in Kind} | {REVIEWS: "authorization.k8s.io"}


class Access(NamedTuple):
    verb: str
    resource: str  # a plural, with any subresource after a slash
    namespace: str  # empty for the whole cluster

    @property
    def group(self) -> str:
        return _GROUPS[self.resource.partition("/")[0]]
