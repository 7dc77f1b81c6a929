import pytest

from tests.support.cases import Scene
from tests.support.kubelet import PREFIX, REPORTED

ORPHAN = "failed-without-finished-at.v3.5.4"
KILLED = "failed-without-finished-at-executor-killed.v3.5.4"


def test_it_matches_a_key_that_is_a_pod_name_to_its_node_when_the_pod_is_gone():
    scene = Scene(ORPHAN).without("Pod")
    assert scene.node("verify")["id"] not in scene.status["taskResultsCompletionStatus"]

    assert scene.finding().nodes == (scene.node("verify")["id"],)
    assert scene.remedy().safety == "safe"


def test_it_waits_for_an_upload_even_when_the_pod_is_labelled_completed():
    scene = Scene("healthy-stopped-while-outputs-upload.v3.5.4")
    scene.one("Pod")["metadata"]["labels"][PREFIX + "completed"] = "true"

    assert scene.diagnosis(minutes=15).matches == ()
    late = scene.finding(minutes=600)
    assert (late.kind, late.cause) == ("pod-outlives-workflow", "The wait container does not end")
    assert "large upload" in late.doubts[0]


@pytest.mark.parametrize(("recording", "kind"), [(ORPHAN, "Pod"), (ORPHAN, "WorkflowTaskResult"), (KILLED, "Pod")])
def test_it_is_only_likely_when_a_part_was_not_seen(recording, kind):
    scene = Scene(recording).unseen(kind)

    assert scene.finding().certainty == "likely"
    assert scene.remedy().safety != "safe"


def test_it_also_settles_the_annotation_of_a_pod_that_the_controller_still_sees():
    scene = Scene(ORPHAN)
    scene.one("Pod")["metadata"]["labels"][PREFIX + "completed"] = "false"
    scene.one("Pod")["metadata"]["annotations"][REPORTED] = "false"
    status, pod = scene.remedy().writes

    assert (status.kind, pod.kind) == ("Workflow", "Pod")
    assert pod.body["metadata"]["annotations"] == {REPORTED: "true"}


def test_it_stays_safe_after_days_since_no_pod_can_start():
    assert Scene(KILLED).remedy(minutes=3 * 24 * 60).safety == "safe"


def nothing_open():
    scene = Scene(ORPHAN)
    del scene.status["taskResultsCompletionStatus"]
    return scene


def test_it_gives_a_slow_controller_time_when_no_report_is_open():
    assert nothing_open().diagnosis(minutes=5).stuck == ()


def test_it_finalizes_from_outside_in_one_write_so_that_a_ttl_has_a_start():
    scene = nothing_open()
    scene.add_node("cache", "Pod", "Running", daemoned=True)
    plan = scene.remedy()
    [write] = plan.writes

    assert (plan.name, plan.safety, plan.needs_admin) == ("finalize", "confirm", True)
    assert write.body["metadata"]["labels"] == {PREFIX + "completed": "true", PREFIX + "phase": "Failed"}
    assert write.body["status"]["finishedAt"] == scene.time(minutes=60)
    assert write.body["status"]["conditions"][-1] == {"type": "Completed", "status": "True"}
    assert 'Daemon "cache"' in scene.finding().evidence[0].text


def test_it_keeps_a_finish_time_that_is_already_there():
    scene = nothing_open()
    scene.status["finishedAt"] = scene.time()

    assert scene.remedy().writes[0].body["status"]["finishedAt"] == scene.time()


def test_it_first_offers_a_nudge_when_the_status_is_behind_the_task_result():
    scene = Scene(KILLED)
    scene.one("WorkflowTaskResult")["metadata"]["labels"][REPORTED] = "true"

    assert [(plan.name, plan.safety) for plan in scene.finding().remedies] == [
        ("nudge", "safe"),
        ("finalize", "confirm"),
    ]
