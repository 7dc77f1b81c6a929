"""Identities with limited rights."""

import secrets

from tests.support.kinds import KINDS
from tests.support.waiting import until


def grant(kube, rules, cluster_wide):
    """Return the token of a new service account, once the API server honours its rules."""
    name = f"limited-{secrets.token_hex(4)}"
    role = "ClusterRole" if cluster_wide else "Role"
    kube.create({"kind": "ServiceAccount", "metadata": {"name": name}})
    kube.create({"kind": role, "metadata": {"name": name}, "rules": rules})
    kube.create(
        {
            "kind": f"{role}Binding",
            "metadata": {"name": name},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": role, "name": name},
            "subjects": [{"kind": "ServiceAccount", "namespace": kube.namespace, "name": name}],
        }
    )
    path = KINDS["ServiceAccount"].path(kube.namespace, name, "token")
    token = kube.plane.request("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]

    def in_force():
        review = {"spec": _something_allowed_by(rules[0], kube.namespace)}
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        return kube.plane.request("POST", path, review, token)["status"]["allowed"]

    if rules:
        until(in_force, f"the rights of {name}")
    return token


def _something_allowed_by(rule, namespace):
    verb = rule["verbs"][0]
    if "nonResourceURLs" in rule:
        return {"nonResourceAttributes": {"verb": verb, "path": rule["nonResourceURLs"][0]}}
    resource, _, subresource = rule["resources"][0].partition("/")
    return {
        "resourceAttributes": {
            "namespace": namespace,
            "verb": verb,
            "group": rule["apiGroups"][0],
            "resource": resource,
            "subresource": subresource,
            "name": rule.get("resourceNames", [""])[0],
        }
    }
