"""The objects of a controller's installation, and runs around locks and crons."""

from datetime import UTC, datetime, timedelta

IMAGE = "quay.io/argoproj/workflow-controller"


def ago(**length):
    return f"{datetime.now(UTC) - timedelta(**length):%Y-%m-%dT%H:%M:%S.%fZ}"


def lease(name="workflow-controller", holder="workflow-controller-6d4f-x2x7q", minutes_ago=0):
    spec = {"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": ago(minutes=minutes_ago)}
    return {"kind": "Lease", "metadata": {"name": name}, "spec": spec}


def deployment(name="workflow-controller", tag="v3.5.10", replicas=1, status=None, **container):
    containers = [{"name": "controller", "image": f"{IMAGE}:{tag}", **container}]
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": containers}}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return {"kind": "Deployment", "metadata": {"name": name}, "spec": spec, "status": status or {}}


def config_map(name="workflow-controller-configmap", **data):
    return {"kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def install(kube, *objects):
    for each in objects or (lease(), deployment(), config_map()):
        kube.create(each)


def add_run(kube, name, holds=(), waits_for="", behind=""):
    """A run that holds mutexes of this namespace, and has a step that waits for one."""
    here = kube.namespace
    mutex = {"holding": [{"mutex": f"{here}/Mutex/{each}", "holder": f"{here}/{name}"} for each in holds]}
    node = {"id": name, "name": name, "type": "Pod", "phase": "Running", "startedAt": ago(minutes=30)}
    if waits_for:
        lock = f"{here}/Mutex/{waits_for}"
        mutex["waiting"] = [{"mutex": lock, "holder": f"{here}/{behind}"}]
        node |= {"phase": "Pending", "message": f"Waiting for {lock} lock. Lock status: 0/1"}
        node["synchronizationStatus"] = {"waiting": lock}
    kube.add_workflow(name, {"phase": "Running", "nodes": {name: node}, "synchronization": {"mutex": mutex}})


def add_troubles(kube):
    """A deadlock, a leaked lock, a healthy queue, and a cron that is blocked."""
    add_run(kube, "billing", holds=["ledger"], waits_for="stock", behind="restock")
    add_run(kube, "restock", holds=["stock"], waits_for="ledger", behind="billing")
    add_run(kube, "reindex", waits_for="catalog", behind="long-gone")
    add_run(kube, "migrate", holds=["schema"])
    for number in range(5):
        add_run(kube, f"report-{number}", waits_for="schema", behind="migrate")
    status = {"lastScheduledTime": ago(hours=3, minutes=30), "active": [{"kind": "Workflow", "name": "billing"}]}
    spec = {"schedule": "@every 1h", "concurrencyPolicy": "Forbid", "workflowSpec": {}}
    kube.create({"kind": "CronWorkflow", "metadata": {"name": "hourly"}, "spec": spec, "status": status})
