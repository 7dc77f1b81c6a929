"""A handle on one namespace of a control plane: `with Kube(plane) as kube`. Plain dicts in and out."""

import secrets
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

from tests.support import access, replay
from tests.support.kinds import ACCESS_KINDS, KINDS
from tests.support.kubelet import label
from tests.support.plane import ApiError


class Kube:
    def __init__(self, plane, namespace=None):
        self.plane = plane
        self.namespace = namespace or f"test-{secrets.token_hex(4)}"
        self.kubeconfig = plane.write_kubeconfig(self.namespace)
        self._cleanup = ExitStack()

    def __enter__(self):
        # Namespaces are emptied but never deleted, so a named one may be left from an earlier test.
        self._tolerating(409, "POST", "/api/v1/namespaces", {"metadata": {"name": self.namespace}})
        self._cleanup.callback(self._empty)
        return self

    def __exit__(self, *_):
        self.plane.start_api_server()  # in case the test ended with it stopped
        self._cleanup.close()

    def another(self, name=None):
        """A second namespace, emptied when this one is."""
        return self._cleanup.enter_context(Kube(self.plane, name))

    def create(self, obj):
        """Create `obj` here, whatever namespace it names, status included."""
        kind = KINDS[obj["kind"]]
        metadata = {key: value for key, value in obj["metadata"].items() if key not in ("namespace", "resourceVersion")}
        body = {"apiVersion": kind.api_version, **obj, "metadata": metadata}
        created = self.plane.request("POST", kind.path(self.namespace), body)
        name = created["metadata"]["name"]
        if not kind.namespaced:
            self._cleanup.callback(self._remove, kind.name, name)
        if kind.status_subresource and obj.get("status"):
            return self.patch(kind.name, name, {"status": obj["status"]}, "status")
        return created

    def get(self, kind, name):
        return self._tolerating(404, "GET", KINDS[kind].path(self.namespace, name))

    def list(self, kind):
        found = self._tolerating(404, "GET", KINDS[kind].path(self.namespace))  # 404: the CRD is not installed
        header = {"apiVersion": KINDS[kind].api_version, "kind": kind}
        return [header | item for item in found["items"]] if found else []

    def patch(self, kind, name, merge_patch, subresource=None):
        return self.plane.request("PATCH", KINDS[kind].path(self.namespace, name, subresource), merge_patch)

    def delete(self, kind, name):
        self.plane.request("DELETE", KINDS[kind].path(self.namespace, name))

    def versions(self):
        """{"Kind/name": resourceVersion} for everything here but the identities of `kubeconfig_for`."""
        return {
            f"{kind.name}/{item['metadata']['name']}": item["metadata"]["resourceVersion"]
            for kind in KINDS.values()
            if kind.namespaced and kind not in ACCESS_KINDS
            for item in self.list(kind.name)
        }

    def kubeconfig_for(self, rules, cluster_wide=False, server=None):
        """A kubeconfig for a new identity that has only these RBAC rules. `server` may be a proxy's URL."""
        return self.plane.write_kubeconfig(self.namespace, access.grant(self, rules, cluster_wide), server)

    def kubeconfig_to(self, verbs, resources="*", server=None):
        """`kubeconfig_for` in short: these verbs on these resources, here only. Each is words with spaces between."""
        rule = {"apiGroups": ["", "argoproj.io"], "verbs": verbs.split(), "resources": resources.split()}
        return self.kubeconfig_for([rule], server=server)

    def add_workflow(self, name, status=None, **metadata):
        """A workflow with no steps that is running, unless `status` says otherwise. Returns its UID."""
        body = {"metadata": {"name": name, **metadata}, "spec": {}, "status": status or {"phase": "Running"}}
        return self.create({"kind": "Workflow", **body})["metadata"]["uid"]

    def finish(self, name, phase="Failed", nodes_too=True, pods_too=True):
        """End a workflow as its controller would, and its pods as their kubelet would."""
        ending = {"phase": phase, "finishedAt": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}
        nodes = self.get("Workflow", name)["status"].get("nodes", {}) if nodes_too else {}
        closed = {key: ending for key, node in nodes.items() if node["phase"] in ("Pending", "Running")}
        metadata = {"labels": {"workflows.argoproj.io/completed": "true"}}
        for pod in self.list("Pod") if pods_too else ():
            if label(pod, "workflow") == name and pod["status"]["phase"] == "Running":
                self.patch("Pod", pod["metadata"]["name"], {"status": {"phase": "Failed"}}, "status")
        self.patch("Workflow", name, {"metadata": metadata, "status": ending | {"nodes": closed}})

    def load(self, recording_name, age=timedelta(minutes=30)):
        """Recreate a recording as if it was captured `age` ago, and return its workflow's name."""
        return replay.into(self, recording_name, age)

    def _empty(self):
        for kind in KINDS.values():
            if kind.namespaced and self.list(kind.name):
                self.plane.request("DELETE", kind.path(self.namespace), {"gracePeriodSeconds": 0})
                for held in self.list(kind.name):
                    self._remove(kind.name, held["metadata"]["name"])

    def _remove(self, kind, name):
        path = KINDS[kind].path(self.namespace, name)
        self._tolerating(404, "PATCH", path, {"metadata": {"finalizers": None}})
        self._tolerating(404, "DELETE", path, {"gracePeriodSeconds": 0})

    def _tolerating(self, status, method, path, body=None):
        try:
            return self.plane.request(method, path, body)
        except ApiError as error:
            if error.status != status:
                raise
            return None
