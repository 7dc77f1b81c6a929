"""Small fleets of runs that hold and wait for locks, written by hand."""

import json
from datetime import timedelta

from reconciler.argo import Kind, Need
from reconciler.rules import diagnose
from tests.support.cases import Scene
from tests.support.kubelet import PREFIX


def empty_scene():
    """With a controller's ConfigMap and nothing else. The first run that is added becomes its workflow."""
    scene = Scene("healthy-waiting-on-mutex.v4.1.2").without("Workflow", "Pod", "WorkflowTaskResult")
    scene.workflow = None
    return scene


def add_run(scene, name, holds=(), waits=(), namespace="team", created=0, is_working=False, **spec):
    """`holds` names mutexes of the namespace "team", and `waits` pairs such a mutex with the holder that Argo named."""
    time = scene.time(created)
    root = {"id": name, "name": name, "type": "DAG", "phase": "Running", "startedAt": time}
    step = {"type": "Pod", "boundaryID": name, "startedAt": time}
    nodes = {name: root} | ({"work": step | {"name": f"{name}.work", "phase": "Running"}} if is_working else {})
    for mutex, _ in waits:
        nodes[f"{name}-{mutex}"] = step | {
            "name": f"{name}.{mutex}",
            "phase": "Pending",
            "message": f"Waiting for team/Mutex/{mutex} lock. Lock status: 0/1",
            "synchronizationStatus": {"waiting": f"team/Mutex/{mutex}"},
        }
    records = {
        "holding": [{"mutex": f"team/Mutex/{mutex}", "holder": f"{namespace}/{name}"} for mutex in holds],
        "waiting": [{"mutex": f"team/Mutex/{mutex}", "holder": holder} for mutex, holder in waits],
    }
    run = {
        "kind": "Workflow",
        "metadata": {"name": name, "namespace": namespace, "uid": name, "creationTimestamp": time},
        "spec": spec,
        "status": {"phase": "Running", "startedAt": time, "nodes": nodes, "synchronization": {"mutex": records}},
    }
    scene.objects.append(run)
    if is_working:
        meta = {"name": f"{name}-work", "namespace": namespace, "labels": {PREFIX + "workflow": name}}
        meta["annotations"] = {PREFIX + "node-id": "work"}
        scene.objects.append({"kind": "Pod", "metadata": meta, "status": {"phase": "Running"}})
    scene.workflow = scene.workflow or run
    return run


def finish(scene, run, minutes=0):
    run["metadata"].setdefault("labels", {})[PREFIX + "completed"] = "true"
    run["status"] = {"phase": "Succeeded", "finishedAt": scene.time(minutes)}


def other_run(scene, name):
    return next(each for each in scene.all("Workflow") if each["metadata"]["name"].endswith(name))


def matches(scene, kind, minutes=60, lease_age=None, listed=""):
    """The findings of one kind with no grace. `lease_age` is in minutes, and `listed` is where runs were listed."""
    now, inventory = scene.captured_at + timedelta(minutes=minutes), scene.inventory()
    inventory.set_listed(Kind.WORKFLOW, "", listed=False)
    inventory.set_listed(Kind.WORKFLOW, listed)
    if lease_age is not None:
        meta = {"name": "workflow-controller", "namespace": "team"}
        lease = {"metadata": meta, "spec": {"renewTime": scene.time(minutes - lease_age)}}
        inventory.answer(Need(Kind.LEASE, "team"), [json.dumps(lease).encode()], now)
    diagnoses = [diagnose(case, now, timedelta()) for case in [*inventory.cases(), *inventory.orphans()]]
    assert not any(each.faults for each in diagnoses)
    return [finding for each in diagnoses for finding in each.matches if finding.kind == kind]
