import copy

import pytest

from reconciler.argo import keys
from tests.support.cases import Scene

EMPTY = "deleted-with-no-artifacts.v3.5.10"
FAILED = "deleted-and-gc-pod-failed.v4.1.2"


def names(scene):
    return [plan.name for plan in scene.finding().remedies]


def deleted(recording):
    scene = Scene(recording)
    scene.workflow["metadata"] |= {"deletionTimestamp": scene.time(), "finalizers": [keys.GC_FINALIZER]}
    return scene


def under_secure_with_a_changed_template(scene):
    spec = scene.workflow["spec"]
    scene.status["storedWorkflowTemplateSpec"] = spec | {"workflowTemplateRef": {"name": "backup"}}
    scene.workflow["spec"] = {"workflowTemplateRef": {"name": "backup"}}
    scene.one("ConfigMap")["data"]["workflowRestrictions"] = "templateReferencing: Secure\n"
    return scene.add("WorkflowTemplate", "backup", spec=copy.deepcopy(spec) | {"priority": 1})


@pytest.mark.parametrize(
    ("recording", "cause"),
    [
        (EMPTY, "Nothing to collect"),
        ("deleted-with-no-artifacts-and-force.v4.1.2", "Nothing to collect"),
        (FAILED, "Collection failed"),
        ("deleted-and-gc-pod-unseen-by-its-controller.v4.1.2", "Collection pod unseen by its controller"),
    ],
)
def test_it_tells_the_causes_apart(recording, cause):
    assert Scene(recording).finding().cause == cause


def test_it_finds_a_collection_pod_that_was_refused():
    scene = Scene(FAILED).without("Pod")
    scene.status["conditions"] = []

    assert scene.finding().cause == "Collection pod missing"
    assert names(scene) == ["remove-gc-finalizer", "rerun-artifact-gc"]


def test_it_gives_a_controller_that_has_not_started_collecting_longer():
    scene = deleted("healthy-finalizer-waiting-for-deletion.v4.1.2")

    assert scene.diagnosis(minutes=9).stuck == ()
    assert (scene.finding().cause, scene.remedy().safety) == ("Collection never started", "confirm")


def test_it_finds_a_collection_that_secure_prevents_although_the_finish_time_keeps_moving():
    scene = under_secure_with_a_changed_template(deleted("healthy-finalizer-waiting-for-deletion.v4.1.2"))
    scene.status["finishedAt"] = scene.time(minutes=3)
    collect = scene.remedy("collect-on-stored-template", minutes=3)

    assert (collect.safety, collect.needs_admin) == ("confirm", True)
    assert collect.writes[0].body["spec"] == {"suspend": False}
    assert scene.unseen("ConfigMap").diagnosis(minutes=3).stuck == ()


def test_it_takes_a_released_finalizer_for_a_collection_even_when_another_holds_the_run():
    scene = Scene(FAILED)
    goal = scene.remedy("rerun-artifact-gc").goal
    scene.workflow["metadata"]["finalizers"] = ["example.test/other"]

    assert goal.is_met(scene.case())


def test_it_offers_no_new_collection_that_secure_would_prevent():
    assert names(under_secure_with_a_changed_template(Scene(FAILED))) == ["remove-gc-finalizer"]


def test_it_finds_a_deleted_run_that_waits_for_a_person():
    scene = deleted("healthy-suspend-node.v4.1.2")

    assert [(plan.name, plan.safety) for plan in scene.finding().remedies] == [
        ("terminate", "confirm"),
        ("remove-gc-finalizer", "confirm"),
    ]


def test_it_leaves_a_deleted_run_that_only_pauses_for_a_time():
    scene = deleted("healthy-suspend-node.v4.1.2")
    next(each for each in scene.spec["templates"] if "suspend" in each)["suspend"] = {"duration": "2h"}

    assert scene.diagnosis().matches == ()


@pytest.mark.parametrize(
    "recording", ["healthy-retry-in-backoff.v4.1.2", "healthy-daemon-step.v4.1.2", "healthy-gc-pod-working.v4.1.2"]
)
def test_it_leaves_a_deleted_run_that_makes_progress(recording):
    assert not [each for each in deleted(recording).diagnosis().matches if each.kind == "artifact-gc-finalizer"]
    assert deleted(recording).diagnosis(minutes=10).matches == ()


def test_it_reports_the_cause_that_keeps_a_deleted_run_from_ending():
    assert deleted("resource-step-deadline.v4.1.2").finding().kind == "task-result-incomplete"


def test_it_leaves_other_finalizers_alone():
    scene = Scene(EMPTY)
    scene.workflow["metadata"]["finalizers"] = ["example.test/other"]

    assert [each.kind for each in scene.diagnosis().matches] == ["held-by-finalizer"]


def test_it_warns_before_the_delete_that_would_hang():
    scene = Scene(EMPTY)
    del scene.workflow["metadata"]["deletionTimestamp"]

    assert (scene.diagnosis().matches, len(scene.diagnosis().warnings)) == ((), 1)
