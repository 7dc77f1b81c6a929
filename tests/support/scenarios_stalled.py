"""Runs that a live controller does not move. A docstring's versions are those on which the state lasts."""

from datetime import UTC, datetime, timedelta

from reconciler.plans import timestamp
from tests.support.kubelet import PREFIX
from tests.support.plane import ApiError
from tests.support.specs import as_dag, call, container, in_sequence
from tests.support.waiting import until

_POLICIES = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies"
_BINDINGS = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings"


def age(stage):
    """Move the run's times back, since the rules overlook a state that is only minutes old."""
    stage.settle()
    then = _long_ago()
    nodes = {
        key: {field: then for field in ("startedAt", "finishedAt") if node.get(field)}
        for key, node in stage.nodes().items()
    }
    stage.patch({"metadata": {"managedFields": [{}]}, "status": {"startedAt": then, "nodes": nodes}})
    stage.settle()


def shut_down_while_suspended(stage, strategy):
    stage.submit("backup", in_sequence([call("dump"), call("upload")], onExit="tool"))
    pod = stage.begin(".dump")
    stage.patch({"spec": {"suspend": True}})
    stage.kubelet.finish(pod)
    stage.settle()
    stage.patch({"spec": {"shutdown": strategy}})
    age(stage)


def stopped_while_waiting_for_a_lock(stage, *, in_step):
    """Any version for the workflow's lock, and v3.5.10 for a step's."""
    lock = _mutex(stage)
    spec = (
        in_sequence([call("post", "post")], container("post", **lock))
        if in_step
        else in_sequence([call("post")], **lock)
    )
    stage.submit("holder", spec)
    stage.begin(".post")
    queue(stage, "waiter", spec)
    stage.patch({"spec": {"shutdown": "Stop"}})
    age(stage)


def queue(stage, name, spec):
    """Submit another run, which becomes the stage's, and return once it waits for a lock."""
    stage.name = name
    stage.kube.create({"kind": "Workflow", "metadata": {"name": name}, "spec": spec})
    until(lambda: "Waiting for" in str(stage.status()), "the run to wait for its lock")


def labelled_completed(stage):
    stage.submit("backup", in_sequence([call("dump"), call("upload")]))
    pod = stage.begin(".dump")
    stage.settle()
    with stage.controller.paused():
        stage.patch({"metadata": {"labels": {PREFIX + "completed": "true"}}})
        stage.kubelet.finish(pod)


def save_refused(stage):
    """The API server refuses the status that records a pod's end, and the controller does not try again."""
    stage.submit("backup", in_sequence([call("dump")]))
    pod = stage.begin(".dump")
    stage.kubelet.report(pod, completed=True)
    stage.settle()
    plane, name = stage.kube.plane, stage.kube.namespace
    rule = {"apiGroups": ["argoproj.io"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["workflows"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": f"request.namespace != '{name}'", "message": "saving is off"}],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    plane.request("POST", _POLICIES, {"metadata": {"name": name}, "spec": policy})
    plane.request("POST", _BINDINGS, {"metadata": {"name": name}, "spec": binding})
    try:
        until(lambda: not _can_be_saved(stage), "the policy to apply")
        ended = {"terminated": {"exitCode": 0, "startedAt": _long_ago(), "finishedAt": _long_ago()}}
        statuses = stage.kube.get("Pod", pod["metadata"]["name"])["status"]["containerStatuses"]
        containers = [each | {"state": ended} for each in statuses]
        status = {"phase": "Succeeded", "containerStatuses": containers, "initContainerStatuses": None}
        stage.kube.patch("Pod", pod["metadata"]["name"], {"status": status}, "status")
        until(lambda: "saving is off" in stage.controller.output(), "the controller to fail to save")
    finally:
        plane.request("DELETE", f"{_BINDINGS}/{name}")
        plane.request("DELETE", f"{_POLICIES}/{name}")
    until(lambda: _can_be_saved(stage), "the policy to go")


def loop_left_open(stage, *, failing=False):
    """v3.5.10: a finished run is reopened with its loop Running, as a retry can leave it."""
    stage.submit("shards", as_dag([call("compact", withItems=["a", "b"]), call("verify", depends="compact")]))
    if failing:
        stage.kubelet.finish(stage.pod("(0:a)"), exit_code=1)
    with stage.play():
        stage.wait_for_end()
    reopened = {"phase": "Running", "finishedAt": None}
    groups = {key: reopened for key, node in stage.nodes().items() if node["type"] in ("DAG", "TaskGroup")}
    labels = {PREFIX + "completed": "false", PREFIX + "phase": "Running"}
    with stage.controller.paused():
        stage.patch({"metadata": {"labels": labels}, "status": reopened | {"conditions": None, "nodes": groups}})
    age(stage)


def reads_a_skipped_loop(stage, *, in_dag, locked=False, **fields):
    """v4.1.2. Returns the spec."""
    scope, after = ("tasks", {"depends": "scan"}) if in_dag else ("steps", {})
    hits = {"name": "hits", "value": "{{" + scope + ".scan.outputs.parameters.hits}}"}
    calls = [
        call("scan", "scan", withItems=["a", "b"], when="{{item}} == c"),
        call("report", "report", arguments={"parameters": [hits]}, **after),
    ]
    templates = [
        container("scan", outputs={"parameters": [{"name": "hits", "valueFrom": {"path": "/hits"}}]}),
        container("report", inputs={"parameters": [{"name": "hits"}]}),
    ]
    spec = (as_dag if in_dag else in_sequence)(calls, *templates, **fields, **(_mutex(stage) if locked else {}))
    stage.submit("audit", spec)
    age(stage)
    return spec


def hook_cannot_be_evaluated(stage):
    """v3.5.10."""
    hooks = {"exit": {"template": "tool", "expression": "asInt(workflow.name) > 0"}}
    stage.submit("feed", in_sequence([call("load", hooks=hooks), call("index")]))
    stage.kubelet.finish(stage.begin(".load"))
    age(stage)


def daemon_fills_parallelism(stage):
    spec = in_sequence([call("cache", "cache"), call("check")], container("cache", daemon=True), parallelism=1)
    stage.submit("suite", spec)
    stage.begin(".cache", podIP="192.0.2.1", conditions=[{"type": "Ready", "status": "True"}])
    age(stage)


def _mutex(stage):
    lock = {"name": "ledger"}
    return {"synchronization": {"mutex": lock} if "v3.5" in str(stage.controller.binary) else {"mutexes": [lock]}}


def _can_be_saved(stage):
    """By a dry run, which the controller does not see."""
    path = f"/apis/argoproj.io/v1alpha1/namespaces/{stage.kube.namespace}/workflows/{stage.name}?dryRun=All"
    try:
        return bool(stage.kube.plane.request("PATCH", path, {"metadata": {"labels": {"probe": "1"}}}))
    except ApiError:
        return False


def _long_ago():
    return timestamp(datetime.now(UTC) - timedelta(minutes=15))
