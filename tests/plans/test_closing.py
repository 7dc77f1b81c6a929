import pytest

from reconciler.argo import keys
from tests.support.cases import Scene

HOOK = "stopped-before-exit-hook.v3.5.2"


def written(scene, step):
    [write] = scene.remedy("close-nodes").writes
    assert set(write.body["status"]) == {"nodes"}
    return write.body["status"]["nodes"][scene.node(step)["id"]]


def failed_by_secure():
    """As Argo leaves it: `render` and its step group are open, and the pod has succeeded."""
    scene = Scene("secure-template-edited.v4.1.2").without("WorkflowTaskResult")
    scene.workflow["metadata"]["labels"][keys.COMPLETED] = "true"
    scene.status.update(phase="Error", finishedAt=scene.time())
    scene.node(scene.name)["phase"] = "Error"
    return scene


def exit_with(pod, container, code):
    pod["status"]["phase"] = "Failed"
    [status] = [each for each in pod["status"]["containerStatuses"] if each["name"] == container]
    status["state"]["terminated"] |= {"exitCode": code, "reason": "Error"}


def test_it_gives_a_node_its_pods_ending():
    scene = Scene(HOOK)
    ended = max(
        e["state"]["terminated"]["finishedAt"] for e in scene.pod("train.onExit")["status"]["containerStatuses"]
    )

    assert written(scene, "train.onExit") == {
        "phase": "Succeeded",
        "finishedAt": ended,
        "message": None,
        "outputs": {"exitCode": "0"},
    }


@pytest.mark.parametrize(("container", "phase"), [("main", "Failed"), ("wait", "Error")])
def test_it_tells_a_failed_step_from_a_failed_executor(container, phase):
    scene = failed_by_secure()
    exit_with(scene.pod("render"), container, 3)

    assert (written(scene, "render")["phase"], written(scene, "[1]")["phase"]) == (phase, "Failed")
    assert written(scene, "render")["message"] == f"{container}: Error (exit code 3)"
    assert scene.remedy().safety == "safe"


def test_it_asks_when_the_pod_is_gone():
    scene = Scene(HOOK).without("Pod")

    assert (scene.remedy().safety, written(scene, "train.onExit")["phase"]) == ("confirm", "Error")


def test_it_closes_children_first_and_sets_the_flag():
    scene = failed_by_secure()

    assert (written(scene, "render")["taskResultSynced"], written(scene, "[1]")["phase"]) == (True, "Succeeded")


def test_it_never_calls_a_group_succeeded_that_did_not_run_in_full():
    scene = failed_by_secure()
    scene.template(scene.name)["steps"][1].append({"name": "never-started"})

    assert written(scene, "[1]")["phase"] == "Error"


def test_it_closes_a_step_whose_outputs_are_lost_as_error():
    scene = failed_by_secure()
    scene.template("render")["outputs"] = {"parameters": [{"name": "pages"}]}

    assert (written(scene, "render")["phase"], written(scene, "[1]")["phase"]) == ("Error", "Failed")
    assert "its outputs are lost" in scene.remedy().costs[0]


def test_it_copies_outputs_from_a_surviving_result():
    scene, outputs = failed_by_secure(), {"parameters": [{"name": "pages", "value": "12"}]}
    scene.template("render")["outputs"] = {"parameters": [{"name": "pages"}]}
    scene.add(
        "WorkflowTaskResult", scene.node("render")["id"], {"labels": {keys.WORKFLOW: scene.name}}, outputs=outputs
    )

    assert written(scene, "render")["outputs"] == outputs | {"exitCode": "0"}
    assert scene.remedy().safety == "safe"


def test_it_gives_a_retry_the_ending_of_its_last_attempt():
    scene = Scene(HOOK)
    attempts = [scene.add_node(f"push({n})", "Pod", phase)["id"] for n, phase in enumerate(["Failed", "Succeeded"])]
    scene.add_node("push", "Retry", "Running", children=attempts)

    assert written(scene, "push")["phase"] == "Succeeded"
