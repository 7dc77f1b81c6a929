"""Workflows of a chosen shape and size, with nodes as a controller writes them."""

from reconciler.argo import name_hash

STARTED, FINISHED = "2026-01-05T10:00:00Z", "2026-01-05T10:00:30Z"


def node_id(workflow, task):
    return f"{workflow}-{name_hash(f'{workflow}.{task}')}"


def dag(name, successors, phases=None, phase="Running"):
    """A DAG of pods from {task: [tasks that follow it]}. A task has Succeeded unless `phases` says otherwise."""
    followers = {each for tasks in successors.values() for each in tasks}
    roots = [node_id(name, task) for task in successors if task not in followers]
    common = {"startedAt": STARTED, "templateScope": f"local/{name}"}
    root = {"id": name, "name": name, "displayName": name, "type": "DAG", "phase": phase, "templateName": "main"}
    nodes = {name: common | root | {"children": roots}}
    for task, following in successors.items():
        state = (phases or {}).get(task, "Succeeded")
        nodes[node_id(name, task)] = common | {
            "id": node_id(name, task),
            "name": f"{name}.{task}",
            "displayName": task,
            "type": "Pod",
            "phase": state,
            "boundaryID": name,
            "templateName": "work",
            "finishedAt": None if state in ("Pending", "Running") else FINISHED,
            "children": [node_id(name, each) for each in following],
        }
    done = sum(node["phase"] == "Succeeded" and node["type"] == "Pod" for node in nodes.values())
    labels = {"workflows.argoproj.io/phase": phase, "workflows.argoproj.io/completed": str(phase != "Running").lower()}
    status = {"phase": phase, "startedAt": STARTED, "progress": f"{done}/{len(successors)}", "nodes": nodes}
    work = {"name": "work", "container": {"image": "example.test/worker:1", "command": ["work"]}}
    return {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Workflow",
        "metadata": {"name": name, "labels": labels},
        "spec": {"entrypoint": "main", "templates": [{"name": "main", "dag": {"tasks": []}}, work]},
        "status": status | ({} if phase == "Running" else {"finishedAt": FINISHED}),
    }


def fan_out(name, width, phases=None):
    """One task, `width` side by side, and one that joins them."""
    shards = [f"shard-{index}" for index in range(width)]
    return dag(name, {"split": shards, **dict.fromkeys(shards, ("join",)), "join": []}, phases)


def set_phase(kube, name, task, phase):
    kube.patch("Workflow", name, {"status": {"nodes": {node_id(name, task): {"phase": phase}}}})
