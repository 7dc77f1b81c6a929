from datetime import timedelta

import pytest

from tests.support.cases import Scene
from tests.support.kubelet import REPORTED

KILLED = "resource-step-deadline.v4.1.2"


def test_it_opens_after_two_minutes_and_says_when():
    scene = Scene(KILLED)
    early = scene.diagnosis(minutes=0)

    assert early.stuck == ()
    assert early.next_due == early.pending[0].since + timedelta(minutes=2)
    assert scene.finding(minutes=2).cause == "Killed: DeadlineExceeded"


def test_it_lets_no_clock_that_runs_ahead_hide_a_finding_without_grace():
    assert len(Scene(KILLED).diagnosis(minutes=-600, grace=timedelta()).stuck) == 1


@pytest.mark.parametrize(
    ("recording", "gone", "timer"),
    [
        pytest.param("resource-step-deadline.v3.6.0", ["Pod"], 2, id="a pod that is gone"),
        pytest.param(KILLED, [], 10, id="a flag on an ended node"),
    ],
)
def test_it_outlasts_argos_timer_which_counts_from_the_nodes_end(recording, gone, timer):
    scene = Scene(recording).without(*gone)
    scene.node("migrate(0)")["finishedAt"] = scene.time(minutes=30)

    assert scene.diagnosis(minutes=30 + timer).stuck == ()
    assert len(scene.diagnosis(minutes=31 + timer).stuck) == 1


def test_it_counts_from_the_nodes_end_while_a_sibling_runs_too():
    scene = Scene(KILLED).add_running_step("sibling")
    scene.node("migrate(0)")["finishedAt"] = scene.time(minutes=30)

    assert scene.diagnosis(minutes=40).stuck == ()


def test_it_leaves_a_result_whose_writer_still_runs():
    scene = Scene(KILLED)
    scene.pod("migrate(0)")["status"]["phase"] = "Running"
    scene.pod("migrate(0)")["status"]["containerStatuses"][0]["state"] = {"running": {}}

    assert "task-result-incomplete" not in [each.kind for each in scene.diagnosis().matches]


def test_the_last_word_of_a_failed_pod_on_its_writer_is_not_believed_for_ever():
    scene = Scene(KILLED)
    scene.pod("migrate(0)")["status"]["containerStatuses"][0]["state"] = {"running": {}}

    assert scene.finding().kind == "task-result-incomplete"


def test_it_leaves_a_result_that_has_been_closed_while_the_status_lags():
    scene = Scene(KILLED)
    scene.result("migrate(0)")["metadata"]["labels"][REPORTED] = "true"

    assert scene.diagnosis(minutes=1).matches == ()
    assert scene.finding().kind == "unexplained-stall"


def test_it_reads_the_label_when_the_status_has_been_patched():
    scene = Scene(KILLED)
    scene.node("migrate(0)")["taskResultSynced"] = True

    assert scene.finding().kind == "task-result-incomplete"


def test_it_settles_the_dead_writer_and_not_its_running_sibling():
    scene = Scene(KILLED).add_running_step("sibling")

    assert [write.name for write in scene.remedy().writes] == [scene.node("migrate(0)")["id"]]


def test_it_leaves_an_attempt_whose_retry_has_started():
    scene = Scene(KILLED).add_running_step("migrate(1)")
    scene.node("migrate(1)")["name"] = scene.node("migrate")["name"] + "(1)"

    assert scene.diagnosis().matches == ()


def branches(inner, after_branch=False):
    """A DAG of `slow`, which runs, and `branch`, whose step `killed` never reported."""
    scene = Scene(KILLED).without("Pod", "WorkflowTaskResult")
    root = scene.node(scene.name) | {"type": "DAG", "templateName": "outer"}
    scene.status["nodes"] = {scene.name: root}
    tasks = [{"name": "slow"}, {"name": "branch"}, *[{"name": "last", "depends": "branch.Failed"}] * after_branch]
    scene.spec["templates"] = [{"name": "outer", "dag": {"tasks": tasks}}, {"name": "inner", **inner}]
    branch = scene.add_node("branch", "DAG" if "dag" in inner else "Steps", "Running", templateName="inner")
    scene.add_node("killed", "Pod", "Failed", inside=branch, taskResultSynced=False)
    return scene.add_running_step("slow")


ALONE = {"steps": [[{"name": "killed"}]]}
WAITERS = {
    "a task that depends on it": ({"dag": {"tasks": [{"name": "next", "dependencies": ["killed"]}]}}, False),
    "the next row of steps": ({"steps": [[{"name": "killed"}], [{"name": "next"}]]}, False),
    "a task that depends on its template": (ALONE, True),
}


@pytest.mark.parametrize("waiter", WAITERS)
def test_it_finds_a_step_that_holds_up_its_own_branch(waiter):
    scene = branches(*WAITERS[waiter])

    assert scene.finding().nodes == (scene.node("killed")["id"],)


def test_it_only_warns_while_nothing_waits():
    diagnosis = branches(ALONE).diagnosis()

    assert (diagnosis.matches, len(diagnosis.warnings)) == ((), 1)


def test_it_only_warns_while_the_rest_of_the_row_runs():
    scene = branches(*WAITERS["the next row of steps"])
    diagnosis = scene.add_running_step("beside", inside=scene.node("branch")).diagnosis()

    assert (diagnosis.matches, len(diagnosis.warnings)) == ((), 1)


def test_it_only_warns_while_the_run_is_suspended():
    scene = Scene(KILLED)
    scene.workflow["spec"]["suspend"] = True

    assert (scene.diagnosis().matches, len(scene.diagnosis().warnings)) == ((), 1)


@pytest.mark.parametrize(("kind", "safety"), [("Pod", "confirm"), ("WorkflowTaskResult", "advice")])
def test_it_is_only_likely_when_a_part_was_not_seen(kind, safety):
    scene = Scene(KILLED).unseen(kind)

    assert (scene.finding().certainty, scene.remedy().safety) == ("likely", safety)
    assert any(f"get {kind.lower()}s" in each.text for each in scene.finding().evidence)


@pytest.mark.parametrize("gone", [[], ["Pod"]])
def test_it_is_only_likely_when_the_nodes_are_offloaded(gone):
    scene = Scene(KILLED).without(*gone).offloaded()

    assert (scene.finding().certainty, scene.remedy().safety) == ("likely", "confirm")


def test_it_leaves_an_offloaded_run_that_has_a_pod_at_work():
    assert Scene(KILLED).add_running_step("sibling").offloaded().diagnosis().matches == ()


def test_an_evicted_daemon_is_waited_for_like_a_step_that_succeeded():
    scene = Scene("healthy-daemon-step.v4.1.2")
    [daemon] = [node for node in scene.status["nodes"].values() if node.get("daemoned")]
    scene.pod(daemon["displayName"])["status"] = {"phase": "Failed", "reason": "Evicted", "message": "Low on memory."}
    scene.result(daemon["displayName"])["metadata"]["labels"][REPORTED] = "false"

    finding = scene.diagnosis().stuck[0]

    assert finding.kind == "task-result-incomplete"
    assert "starts later steps without it" in finding.remedies[0].costs[0]


def test_the_open_members_of_a_container_set_whose_pod_is_gone_are_closed_with_its_report():
    scene = Scene(KILLED).without("Pod")
    member = scene.add_node("main", "Container", "Running", inside=scene.node("migrate(0)"))

    first, last = scene.diagnosis().stuck[0].remedies[0].writes

    assert first.body["status"]["nodes"][member["id"]]["phase"] == "Error"
    assert last.body["metadata"]["labels"] == {REPORTED: "true"}


def test_so_are_those_of_one_whose_evicted_pod_has_lost_their_states():
    scene = Scene(KILLED)
    scene.pod("migrate(0)")["status"] = {"phase": "Failed", "reason": "Evicted", "message": "Low on memory."}
    member = scene.add_node("main", "Container", "Running", inside=scene.node("migrate(0)"))

    first, _ = scene.diagnosis().stuck[0].remedies[0].writes

    assert first.body["status"]["nodes"][member["id"]]["phase"] == "Error"
