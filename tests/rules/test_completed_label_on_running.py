from reconciler.argo import keys
from reconciler.plans import Safety
from tests.support.cases import Scene

STUCK = "completed-label-on-running-injected.v4.1.2"


def test_reopening_needs_confirmation_and_changes_only_the_label():
    plan = Scene(STUCK).remedy()

    [write] = plan.writes
    assert plan.safety is Safety.CONFIRM
    assert write.body.keys() == {"metadata"}
    assert write.body["metadata"]["labels"] == {keys.COMPLETED: "false"}


def test_a_new_run_copied_from_a_finished_one_is_found():
    scene = Scene(STUCK).without("Pod", "WorkflowTaskResult")
    del scene.workflow["status"]
    scene.workflow["metadata"]["generation"] = 1

    assert scene.finding().kind == "completed-label-on-running"


def test_a_finished_run_whose_status_was_cut_off_is_not():
    scene = Scene(STUCK).without("Pod", "WorkflowTaskResult")
    del scene.workflow["status"]

    assert scene.diagnosis().matches == ()
    assert "Its status is missing" in scene.diagnosis().unknowns[0]


def test_a_deleted_run_is_not_woken():
    scene = Scene(STUCK)
    scene.workflow["metadata"]["deletionTimestamp"] = scene.time()

    assert "completed-label-on-running" not in [each.kind for each in scene.diagnosis().matches]
