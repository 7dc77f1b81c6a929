"""What Argo and a kubelet do about a step's pod, for tests that run without them. `tests/node` has the real ones."""

import threading
from contextlib import contextmanager, suppress

from tests.support.kinds import KINDS
from tests.support.kubelet import PREFIX
from tests.support.plane import ApiError


@contextmanager
def standing_in(kube, name):
    """For a run that `add_running` made. It yields the pods that it has created."""
    created, done = [], threading.Event()
    pod = kube.get("Pod", f"{name}-pod")

    def play():
        while not done.wait(0.05):
            with suppress(ApiError):  # a conflict
                _look(kube, name, pod, created)

    (thread := threading.Thread(target=play)).start()
    try:
        yield created
    finally:
        done.set()
        thread.join()


def _look(kube, name, first_pod, created):
    run, pod = kube.get("Workflow", name), kube.get("Pod", f"{name}-pod")
    phase = run["status"]["nodes"][f"{name}-2"]["phase"]
    unchanged = {"metadata": {"resourceVersion": run["metadata"]["resourceVersion"]}}
    if pod and "deletionTimestamp" in pod["metadata"]:
        kube.plane.request("DELETE", KINDS["Pod"].path(kube.namespace, f"{name}-pod"), {"gracePeriodSeconds": 0})
    elif not pod and phase == "Running":
        lost = {"phase": "Error", "message": "pod deleted", "finishedAt": run["status"]["startedAt"]}
        kube.patch("Workflow", name, unchanged | {"status": {"nodes": {f"{name}-2": lost}}})
    elif run["spec"].get("suspend") or run["status"]["phase"] != "Running":
        return
    elif not pod and phase == "Pending":
        metadata = {key: first_pod["metadata"][key] for key in ("name", "labels", "annotations", "ownerReferences")}
        image = run["spec"]["templates"][-1]["container"]["image"]
        spec = {"containers": [{"name": "main", "image": image}], "nodeName": first_pod["spec"].get("nodeName")}
        created.append(kube.create({"kind": "Pod", "metadata": metadata, "spec": spec}))
        kube.patch("Workflow", name, {"status": {"nodes": {f"{name}-2": {"phase": "Running"}}}})
    elif not pod:
        ending = {"phase": "Succeeded" if phase == "Skipped" else "Failed", "finishedAt": run["status"]["startedAt"]}
        status = ending | {"nodes": {name: ending, f"{name}-1": ending}}
        kube.patch("Workflow", name, {"metadata": {"labels": {PREFIX + "completed": "true"}}, "status": status})
