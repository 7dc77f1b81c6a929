"""Runs held up by a pod. Times are moved into the past, since the rules ignore a state that has only just begun."""

import time
from datetime import UTC, datetime, timedelta

from reconciler.plans import timestamp
from tests.support.kinds import KINDS
from tests.support.kubelet import PREFIX, annotation
from tests.support.specs import call, container, in_sequence
from tests.support.waiting import until

_READY = {"podIP": "192.0.2.1", "conditions": [{"type": "Ready", "status": "True"}]}


def image_cannot_be_pulled(stage):
    pod = _submit(stage, container("render"))
    stage.kubelet.report(pod, completed=False)
    _backdate(stage, pod, main={"waiting": {"reason": "ImagePullBackOff"}}, phase="Pending")
    stage.settle()


def machine_lost(stage, **template):
    """The pod is bound to a Node that does not exist, so nothing confirms its deletion."""
    name = _submit(stage, container("render", **template))["metadata"]["name"]
    binding = {"metadata": {"name": name}, "target": {"name": "lost-machine"}}
    stage.kube.plane.request("POST", KINDS["Pod"].path(stage.kube.namespace, name, "binding"), binding)
    stage.begin(stage.nodes()[annotation(stage.kube.get("Pod", name), "node-id")]["displayName"])
    stage.kube.delete("Pod", name)
    _overwrite(stage, name, deletionTimestamp=_ago(30))
    stage.settle()


def wait_container_hangs(stage):
    _submit(stage, container("render"))
    _backdate(stage, stage.begin(".render"), main=_exited(0, "Completed"))
    stage.settle()


def set_member_runs_out_of_memory(stage):
    tool = container("tool")["container"]
    members = [tool | {"name": "load"}, tool | {"name": "main", "dependencies": ["load"]}]
    _submit(stage, {"name": "render", "containerSet": {"containers": members}})
    _backdate(stage, stage.begin(".render"), load=_exited(137, "OOMKilled"))
    stage.settle()


def pod_deleted_unseen(stage):
    """Without its workflow label the pod is out of the controller's sight, and so is its deletion."""
    name = _submit(stage, container("render"))["metadata"]["name"]
    stage.settle()
    _backdate_run(stage)
    stage.kube.patch("Pod", name, {"metadata": {"labels": {PREFIX + "workflow": None}}})
    stage.settle()
    until(lambda: _is_idle(stage), "the controller to empty its queue")
    stage.kube.delete("Pod", name)


def daemon_ignores_signal(stage):
    """v4.1.2 completes the run. v3.5.10 leaves it Running on the daemon's open task result."""
    stage.submit("served", in_sequence([call("cache", "cache"), call("check")], container("cache", daemon=True)))
    daemon = stage.begin(".cache", **_READY)
    stage.kubelet.finish(stage.begin(".check"))
    until(lambda: not stage.live_nodes(), "every node to end")
    if "taskResultsCompletionStatus" in stage.status():
        stage.settle()
    else:
        until(stage.completed, "the workflow to complete")
    _backdate_run(stage)
    return daemon


def finalizer_outlives_workflow(stage):
    """v3.6.0, with ARGO_POD_STATUS_CAPTURE_FINALIZER: the run is deleted while its controller is down."""
    _submit(stage, container("render"))
    pod = stage.begin(".render")
    name = pod["metadata"]["name"]
    with stage.controller.paused():
        stage.kube.delete("Workflow", stage.name)
        until(lambda: "deletionTimestamp" in stage.kube.get("Pod", name)["metadata"], "the pod's deletion", seconds=60)
        stage.kubelet.end(pod, {"main": 143})
    _overwrite(stage, name, deletionTimestamp=_ago(30))


def _submit(stage, template):
    stage.submit("frames", in_sequence([call("render", "render"), call("upload")], template))
    return stage.pod(".render(0)" if "retryStrategy" in template else ".render")


def _ago(minutes):
    return timestamp(datetime.now(UTC) - timedelta(minutes=minutes))


def _exited(code, reason):
    return {"terminated": {"exitCode": code, "reason": reason, "startedAt": _ago(50), "finishedAt": _ago(40)}}


def _overwrite(stage, pod_name, **metadata):
    stage.kube.plane.overwrite_metadata(KINDS["Pod"], stage.kube.namespace, pod_name, metadata)


def _backdate(stage, pod, phase="Running", **states):
    """The containers that `states` does not name have been running for a long time."""

    def statuses(field, usual):
        identities = ({"name": each["name"], "image": each["image"], "imageID": ""} for each in pod["spec"][field])
        return [each | {"state": states.get(each["name"], usual)} for each in identities]

    status = {
        "phase": phase,
        "startTime": _ago(50),
        "initContainerStatuses": statuses("initContainers", _exited(0, "Completed")),
        "containerStatuses": statuses("containers", {"running": {"startedAt": _ago(50)}}),
    }
    stage.kube.patch("Pod", pod["metadata"]["name"], {"status": status}, "status")
    _overwrite(stage, pod["metadata"]["name"], creationTimestamp=_ago(50))


def _backdate_run(stage):
    def times(holder):
        return {field: _ago(30) for field in ("startedAt", "finishedAt") if holder.get(field)}

    stage.patch({"status": times(stage.status()) | {"nodes": {key: times(n) for key, n in stage.nodes().items()}}})
    created = {"creationTimestamp": _ago(30)}
    stage.kube.plane.overwrite_metadata(KINDS["Workflow"], stage.kube.namespace, stage.name, created)


def _is_idle(stage):
    """Nothing tells what is queued, so this takes silence over several times the requeue delay."""
    before = stage.controller.output()
    time.sleep(4)
    return stage.controller.output() == before
