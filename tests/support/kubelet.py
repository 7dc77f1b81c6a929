"""Writes what the kubelet and Argo's executor would write for a pod. No container runs."""

import json
from datetime import UTC, datetime

PREFIX = "workflows.argoproj.io/"
REPORTED = PREFIX + "report-outputs-completed"


def label(obj, key):
    return obj["metadata"].get("labels", {}).get(PREFIX + key)


def annotation(obj, key):
    return obj["metadata"].get("annotations", {}).get(PREFIX + key)


class Kubelet:
    def __init__(self, kube):
        self.kube = kube
        self.collected = []  # names of the artifacts that GC pods have deleted

    def run(self, pod, **status):
        """Show every container running."""
        self._write(pod, "Running", lambda _, started: {"running": {"startedAt": started}}, status)

    def end(self, pod, exit_codes=None, **status):
        """End every container, with 0 unless `exit_codes` names it. The task result is left as it is."""
        exit_codes = exit_codes or {}
        phase = "Failed" if any(exit_codes.values()) else "Succeeded"
        self._write(pod, phase, lambda name, started: _exited(exit_codes.get(name, 0), started), status)

    def finish(self, pod, exit_code=0, outputs=None):
        """End a step as a healthy executor does: it reports, then exits."""
        self.report(pod, completed=True, outputs=outputs or declared_parameters(pod))
        self.end(pod, {"main": exit_code})

    def report(self, pod, completed, outputs=None):
        """Create or update the step's WorkflowTaskResult."""
        name = annotation(pod, "node-id")
        labels = {PREFIX + key: label(pod, key) for key in ("workflow", "controller-instanceid") if label(pod, key)}
        result = {"metadata": {"name": name, "labels": labels | {REPORTED: json.dumps(completed)}}}
        if outputs:
            result["outputs"] = outputs
        if self.kube.get("WorkflowTaskResult", name):
            self.kube.patch("WorkflowTaskResult", name, result)
        else:
            owner = pod["metadata"]["ownerReferences"][0]
            result["metadata"]["ownerReferences"] = [{key: owner[key] for key in ("apiVersion", "kind", "name", "uid")}]
            self.kube.create({"kind": "WorkflowTaskResult", **result})

    def collect_artifacts(self, pod, error=None):
        """Act as an artifact GC pod: answer for each artifact on its tasks, then exit."""
        verdict = {"success": False, "error": error} if error else {"success": True}
        owners = {owner["name"] for owner in pod["metadata"]["ownerReferences"]}
        for task in self.kube.list("WorkflowArtifactGCTask"):
            if task["metadata"]["name"] not in owners:
                continue
            by_node = {}
            for node, wanted in task["spec"]["artifactsByNode"].items():
                by_node[node] = {"artifactResults": {name: verdict | {"name": name} for name in wanted["artifacts"]}}
                self.collected += [] if error else wanted["artifacts"]
            status = {"artifactResultsByNode": by_node}
            self.kube.patch("WorkflowArtifactGCTask", task["metadata"]["name"], {"status": status}, "status")
        self.end(pod, {"main": 1 if error else 0})

    def _write(self, pod, phase, state_of, extra):
        name = pod["metadata"]["name"]
        started = (self.kube.get("Pod", name) or pod)["status"].get("startTime") or _now()
        status = {
            "phase": phase,
            "startTime": started,
            "initContainerStatuses": [_status(c, _exited(0, started)) for c in pod["spec"].get("initContainers", [])],
            "containerStatuses": [_status(c, state_of(c["name"], started)) for c in pod["spec"]["containers"]],
        }
        self.kube.patch("Pod", name, {"status": status | extra}, "status")


def _now():
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


def _exited(code, started):
    reason = "Completed" if code == 0 else "Error"
    return {"terminated": {"exitCode": code, "reason": reason, "startedAt": started, "finishedAt": _now()}}


def _status(container, state):
    identity = {"name": container["name"], "image": container["image"], "imageID": ""}
    return identity | {"state": state, "ready": "running" in state, "restartCount": 0}


def declared_parameters(pod):
    """Outputs that give each parameter of the pod's template the value `NAME-value`."""
    for container in (*pod["spec"].get("initContainers", []), *pod["spec"]["containers"]):
        for variable in container.get("env", []):
            if variable["name"] == "ARGO_TEMPLATE":
                declared = json.loads(variable["value"]).get("outputs", {}).get("parameters", [])
                values = [{"name": each["name"], "value": f"{each['name']}-value"} for each in declared]
                return {"parameters": values} if values else None
    return None
