"""Specs whose containers really run, and what a namespace needs to run them."""

from tests.support.kubelet import PREFIX
from tests.support.node import BUSYBOX
from tests.support.waiting import until

EVERY_LINE = ["v3.5.10", "v3.7.18", "v4.1.2"]  # a release of each that is in use
FOR_EVER = "while true; do sleep 1; done"
DEAF = f"trap '' TERM; {FOR_EVER}"  # it ignores the signal to stop
_EXECUTOR = [
    {
        "apiGroups": ["argoproj.io"],
        "resources": [
            "workflows",
            "workflowtaskresults",
            "workflowtasksets",
            "workflowtasksets/status",
            "workflowartifactgctasks",
            "workflowartifactgctasks/status",
        ],
        "verbs": ["create", "get", "list", "patch", "watch"],
    },
    {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["create", "get", "list", "watch"]},
]


def running(script="true", **fields):
    return {"image": BUSYBOX, "command": ["sh", "-c", script], **fields}


def shell(name, script="true", **fields):
    """A template."""
    return {"name": name, "container": running(script), **fields}


def admit_pods(kube):
    """Wait for the namespace's service account, and give it what Argo's executor needs."""
    kube.create({"kind": "Role", "metadata": {"name": "executor"}, "rules": _EXECUTOR})
    binding = {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "executor"},
        "subjects": [{"kind": "ServiceAccount", "namespace": kube.namespace, "name": "default"}],
    }
    kube.create({"kind": "RoleBinding", "metadata": {"name": "executor"}, **binding})
    until(lambda: kube.get("ServiceAccount", "default") and kube.get("ConfigMap", "kube-root-ca.crt"), "the namespace")


def add_step_by_hand(kube, name, main, phase="Running", **pod_spec):
    """A run of one step with a real pod, written as a controller would. Returns the pod."""
    started = {"id": name, "name": name, "displayName": name, "type": "Pod", "templateName": "work", "phase": phase}
    spec = {"entrypoint": "work", "templates": [{"name": "work", "container": main}]}
    status = {"phase": "Running", "nodes": {name: started}}
    workflow = kube.create({"kind": "Workflow", "metadata": {"name": name}, "spec": spec, "status": status})
    owner = {"apiVersion": workflow["apiVersion"], "kind": "Workflow", "name": name, "uid": workflow["metadata"]["uid"]}
    metadata = {
        "name": name,
        "labels": {PREFIX + "workflow": name},
        "annotations": {PREFIX + "node-id": name},
        "ownerReferences": [owner],
    }
    spec = {"restartPolicy": "Never", "containers": [main | {"name": "main"}], **pod_spec}
    return kube.create({"kind": "Pod", "metadata": metadata, "spec": spec})


def state_of(kube, pod, container="main"):
    """Such as {"running": {...}}, or nothing."""
    status = (kube.get("Pod", pod["metadata"]["name"]) or {}).get("status", {})
    statuses = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
    return next((each["state"] for each in statuses if each["name"] == container), {})


def await_state(kube, pod, state, container="main"):
    until(lambda: state in state_of(kube, pod, container), f"{container} to be {state}", seconds=90)
    return pod
