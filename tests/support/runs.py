"""Finished and running workflows of one step, as Argo stores them, for tests that need many or need them old."""

from datetime import UTC, datetime, timedelta

from reconciler.plans import timestamp
from tests.support.kinds import KINDS
from tests.support.kubelet import PREFIX
from tests.support.specs import call, container, in_sequence

OUT_OF_MEMORY = "main: OOMKilled (exit code 137)"


def ago(**length):
    return datetime.now(UTC).replace(microsecond=0) - timedelta(**length)


def run_of(name, phase, start, end=None, *, step="load", message="", source="etl", cron="", host="node-a", **parts):
    """`parts` are the step's `image` and `memory`, the run's `parameters`, `annotations` and `shutdown`."""
    template = container(step)
    limits = {"memory": parts.get("memory", "1Gi")}
    template["container"] |= {"image": parts.get("image", "example.test/tool:1"), "resources": {"limits": limits}}
    spec = in_sequence([call(step, step)], template)
    spec["arguments"] = {"parameters": [{"name": k, "value": v} for k, v in parts.get("parameters", {}).items()]}
    spec |= {"shutdown": parts["shutdown"]} if "shutdown" in parts else {}
    times = {"phase": phase, "startedAt": timestamp(start)} | ({"finishedAt": timestamp(end)} if end else {})
    passed_on = f"child '{name}-2' failed" if phase == "Failed" else ""
    group = times | {"message": passed_on}
    inner = {"boundaryID": name}
    nodes = {
        name: group | {"name": name, "type": "Steps", "templateName": "main", "children": [f"{name}-1"]},
        f"{name}-1": group | inner | {"name": f"{name}[0]", "type": "StepGroup", "children": [f"{name}-2"]},
        f"{name}-2": times | inner | {"name": f"{name}[0].{step}", "displayName": step, "type": "Pod"},
    }
    nodes[f"{name}-2"] |= {"templateName": step, "message": message, "hostNodeName": host}
    labels = {"completed": str(bool(end)).lower(), "phase": phase, "workflow-template": source, "cron-workflow": cron}
    metadata = {"name": name, "labels": {PREFIX + key: value for key, value in labels.items() if value}}
    status = group | {"nodes": {key: node | {"id": key} for key, node in nodes.items()}}
    return {
        "kind": "Workflow",
        "metadata": metadata | {"annotations": parts.get("annotations", {})},
        "spec": spec,
        "status": status,
    }


def add_success(kube, name, seconds=300, minutes_ago=600, **parts):
    end = ago(minutes=minutes_ago)
    return kube.create(run_of(name, "Succeeded", end - timedelta(seconds=seconds), end, **parts))


def add_history(kube, runs=10, **parts):
    """Of 4 to 6 minutes."""
    for number in range(runs):
        add_success(kube, f"earlier-{number}", 240 + number * 140 // runs, 600 + number, **parts)


def add_failure(kube, name, message=OUT_OF_MEMORY, minutes_ago=30, **parts):
    end = ago(minutes=minutes_ago)
    return kube.create(run_of(name, "Failed", end - timedelta(minutes=1), end, message=message, **parts))


def add_running(kube, name, minutes, waiting=None, **parts):
    """With its pod, whose main container has run that long, or waits for the reason given."""
    start = ago(minutes=minutes)
    run = kube.create(run_of(name, "Running", start, **parts))
    owner = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "name": name, "uid": run["metadata"]["uid"]}
    metadata = {"name": f"{name}-pod", "labels": {PREFIX + "workflow": name}, "ownerReferences": [owner]}
    image = parts.get("image", "example.test/tool:1")
    running = {"running": {"startedAt": timestamp(start)}}
    states = {"wait": running, "main": {"waiting": waiting} if waiting else running}
    blank = {"image": image, "imageID": "", "ready": True, "restartCount": 0}
    kube.create(
        {
            "kind": "Pod",
            "metadata": metadata | {"annotations": {PREFIX + "node-id": f"{name}-2"}},
            "spec": {
                "containers": [{"name": key, "image": image} for key in states],
                "nodeName": parts.get("host", ""),
            },
            "status": {
                "phase": "Pending" if waiting else "Running",
                "conditions": [{"type": "PodScheduled", "status": "True", "lastTransitionTime": timestamp(start)}],
                "containerStatuses": [blank | {"name": key, "state": state} for key, state in states.items()],
            },
        }
    )
    backdate(kube, "Pod", f"{name}-pod", minutes=minutes)
    return run


def backdate(kube, kind, name, **length):
    """Have an object created that long ago, which the API server lets nobody write."""
    fields = {"creationTimestamp": timestamp(ago(**length)), "managedFields": []}
    kube.plane.overwrite_metadata(KINDS[kind], kube.namespace, name, fields)


def hourly_ticks():
    """A schedule and its last 24 ticks, the newest first. That was half an hour ago, so none falls within a test."""
    newest = ago(minutes=30).replace(second=0)
    return f"{newest.minute} * * * *", [newest - timedelta(hours=hours) for hours in range(24)]


def yearly_tick():
    """A schedule and its last tick, which was about half a year ago."""
    last = ago(days=180).replace(day=1, hour=0, minute=0, second=0)
    return f"0 0 1 {last.month} *", last


def add_cron(kube, name, schedule=None, last=None, active=(), status=None, **spec):
    """`last` is its latest tick that started a run."""
    # Any other time would, once in sixty runs, look like a tick in another time zone.
    assert last is None or (schedule and not last.second), "`last` must be a tick of a schedule that is given"
    schedule = schedule or hourly_ticks()[0]
    listed = [{"kind": "Workflow"} | {key: run["metadata"][key] for key in ("name", "uid")} for run in active]
    status = (status or {}) | ({"lastScheduledTime": timestamp(last), "active": listed} if last else {})
    spec = {"schedules": [schedule], "workflowSpec": in_sequence([call("load")])} | spec
    return kube.create({"kind": "CronWorkflow", "metadata": {"name": name}, "spec": spec, "status": status})


def add_approval(kube, name, minutes=1):
    """Its step "gate" asks where to deploy, and for a ticket."""
    run = run_of(name, "Running", ago(minutes=minutes), step="gate")
    described = [
        {"name": "env", "value": "staging", "enum": ["staging", "prod"], "description": "Where to deploy"},
        {"name": "version", "value": "1.4"},
    ]
    supplied = [{"name": key, "valueFrom": {"supplied": {}}} for key in ("env", "ticket")]
    asking = {"inputs": {"parameters": described}, "outputs": {"parameters": supplied}}
    run["spec"]["templates"][-1] = {"name": "gate", "suspend": {}, **asking}
    run["status"]["nodes"][f"{name}-2"] |= {"type": "Suspend", **asking}
    return kube.create(run)
