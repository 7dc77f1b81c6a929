import pytest

from reconciler.plans import Safety
from tests.support.cases import Scene


def requested(scene, strategy, minutes):
    scene.workflow["spec"]["shutdown"] = strategy
    entry = {"time": scene.time(minutes), "fieldsV1": {"f:spec": {"f:shutdown": {}}}}
    scene.workflow["metadata"]["managedFields"] = [entry]
    return scene


@pytest.mark.parametrize(("strategy", "safety"), [("Terminate", Safety.SAFE), ("Stop", Safety.CONFIRM)])
def test_lifting_the_suspension_removes_the_key_and_is_safe_only_after_terminate(strategy, safety):
    plan = requested(Scene("terminated-while-suspended.v4.1.2"), strategy, 0).remedy()

    assert plan.safety is safety
    assert plan.writes[0].body["spec"] == {"suspend": None}


def test_an_old_run_that_was_stopped_just_now_is_given_time():
    scene = requested(Scene("healthy-suspend-node.v4.1.2"), "Stop", 60)

    assert scene.diagnosis(60).matches == ()
    assert scene.finding(75).kind == "shutdown-not-honoured"


def test_a_running_pod_proves_nothing_when_the_time_of_the_request_is_unknown():
    scene = Scene("healthy-daemon-step.v4.1.2")
    scene.workflow["spec"]["shutdown"] = "Terminate"

    assert scene.diagnosis().matches == ()


def test_an_exit_handler_may_outlast_stop_but_not_terminate():
    scene = Scene("healthy-exit-handler-under-stop.v4.1.2")

    assert requested(scene, "Stop", 0).diagnosis().matches == ()
    assert requested(scene, "Terminate", 0).finding().kind == "shutdown-not-honoured"


def test_a_deadline_counts_only_once_it_has_passed():
    scene = Scene("healthy-suspend-node.v4.1.2")
    scene.spec["activeDeadlineSeconds"] = 3600

    assert scene.diagnosis(55).matches == ()
    assert "deadline" in scene.finding(80).summary


def test_the_cause_is_reported_instead():
    scene = requested(Scene("step-reads-output-of-skipped-loop.v4.1.2"), "Terminate", 0)

    assert scene.finding().kind == "unresolved-reference-loop"
