import pytest

from reconciler.argo import keys
from tests.support.cases import Scene

EMPTY = "deleted-with-no-artifacts.v3.5.10"
FAILED = "deleted-and-gc-pod-failed.v4.1.2"


def step(scene):
    return next(node for node in scene.status["nodes"].values() if node["type"] == "Pod")


def test_it_removes_that_finalizer_and_no_other():
    scene = Scene(EMPTY)
    scene.workflow["metadata"]["finalizers"].insert(0, "example.test/other")

    plan = scene.diagnosis().stuck[0].remedies[0]

    assert plan.writes[0].body[2:] == [
        {"op": "test", "path": "/metadata/finalizers/1", "value": keys.GC_FINALIZER},
        {"op": "remove", "path": "/metadata/finalizers/1"},
    ]
    assert 'still held by "example.test/other"' in plan.effects[0]


HARMS = {
    "not archived this run yet": lambda scene: scene.workflow["metadata"]["labels"].update({keys.ARCHIVING: "Pending"}),
    "has not finished": lambda scene: scene.workflow["metadata"]["labels"].pop(keys.COMPLETED),
    "nodes cannot be read": Scene.offloaded,
    "is still working": lambda scene: scene.add_running_step("hook"),
    "not confirmed": lambda scene: scene.unseen("Pod"),
}


@pytest.mark.parametrize("harm", HARMS)
def test_it_asks_before_a_removal_that_may_do_harm(harm):
    scene = Scene(EMPTY)
    HARMS[harm](scene)

    assert harm in " ".join(scene.remedy().costs)


@pytest.mark.parametrize(
    "fields", [{"phase": "Running"}, {"phase": "Succeeded"}, {"phase": "Succeeded", "templateName": "lost"}]
)
def test_it_asks_when_a_step_may_have_uploaded_an_artifact_that_is_not_on_record(fields):
    scene = Scene(EMPTY)
    step(scene).update(fields)

    assert "not on record" in " ".join(scene.remedy().costs)


def test_it_lists_the_artifacts_that_would_stay():
    scene = Scene(FAILED)
    [artifact] = step(scene)["outputs"]["artifacts"]
    [loss] = scene.remedy().losses

    assert loss.startswith("s3://")
    assert artifact["s3"]["key"] in loss


@pytest.mark.parametrize("fields", [{"deleted": True}, {"artifactGC": {"strategy": "Never"}}])
def test_it_does_not_count_an_artifact_that_is_deleted_or_meant_to_stay(fields):
    scene = Scene(FAILED)
    step(scene)["outputs"]["artifacts"][0].update(fields)

    assert (scene.remedy().safety, scene.remedy().losses) == ("safe", ())


def test_it_deletes_the_pod_and_its_task_before_it_resets_the_collection():
    pod, task, reset = Scene(FAILED).remedy("rerun-artifact-gc").writes

    assert [(each.kind, each.verb) for each in (pod, task)] == [("Pod", "delete"), ("WorkflowArtifactGCTask", "delete")]
    assert task.pause
    assert reset.body["status"] == {
        "artifactGCStatus": {"podsRecouped": {pod.name: None}, "strategiesProcessed": {"OnWorkflowDeletion": False}}
    }


def test_it_offers_no_new_collection_without_sight_of_the_old_task():
    finding = Scene(FAILED).unseen("WorkflowArtifactGCTask").finding()

    assert [plan.name for plan in finding.remedies] == ["remove-gc-finalizer"]


def test_it_gives_the_collection_pod_the_workflows_instance_label():
    scene = Scene("deleted-and-gc-pod-unseen-by-its-controller.v4.1.2")
    [write] = scene.remedy("label-gc-pod").writes

    assert write.body["metadata"]["labels"] == {keys.INSTANCE: scene.workflow["metadata"]["labels"][keys.INSTANCE]}
