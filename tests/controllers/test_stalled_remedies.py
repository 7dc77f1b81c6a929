"""The remedies for runs that stall with no pod at work, and force finish, each on a real controller."""

import pytest

from tests.support import scenarios_stalled as scenarios
from tests.support.kubelet import label
from tests.support.remedies import Desk
from tests.support.waiting import until


@pytest.fixture
def act(refloat):
    """Run a command on the stage's workflow, and return the names of the verified actions."""

    def run(stage, *arguments):
        with Desk(refloat, stage.kube) as desk:
            desk.proxy.clock_offset = 6 * 60  # a pod's times, and a run's creation, cannot be moved back
            done = refloat(*arguments, f"{stage.kube.namespace}/{stage.name}", "--grace", "0s", "--yes")
        assert done.returncode == 0, done.stdout + done.stderr
        return [row["name"] for row in refloat.rows("action") if row["outcome"] == "verified"]

    return run


@pytest.fixture
def repair(act):
    """Run a remedy while pods play their part, and return the phase in which the run ends."""

    def run(stage, remedy):
        with stage.play():
            assert act(stage, "repair", "--remedy", remedy)[:1] == [remedy]
            stage.wait_for_end()
        return stage.status()["phase"]

    return run


def steps(stage):
    return {node["displayName"]: node["phase"] for node in stage.nodes().values()}


@pytest.mark.parametrize(("version", "strategy"), [("v3.5.10", "Stop"), ("v4.1.2", "Terminate")])
def test_lifting_the_suspension_lets_a_shutdown_end_the_run(argo, repair, version, strategy):
    stage = argo(version)
    scenarios.shut_down_while_suspended(stage, strategy)

    assert repair(stage, "lift-suspension") == "Failed"
    assert "suspend" not in stage.workflow()["spec"]
    assert (steps(stage).get("backup.onExit") == "Succeeded") == (strategy == "Stop")


def test_terminate_ends_a_queued_run_that_ignores_stop(argo, act):
    stage = argo("v4.1.2")
    scenarios.stopped_while_waiting_for_a_lock(stage, in_step=False)

    assert act(stage, "repair") == ["terminate-run"]
    assert stage.status()["phase"] == "Failed"


def test_failing_a_step_that_waits_for_a_lock_lets_stop_end_the_run(argo, act):
    stage = argo("v3.5.10")
    scenarios.stopped_while_waiting_for_a_lock(stage, in_step=True)

    assert act(stage, "repair") == ["fail-waiting-steps"]
    assert stage.status()["phase"] == "Failed"


def test_a_run_labelled_completed_goes_on_once_reopened(argo, repair):
    stage = argo("v4.1.2")
    scenarios.labelled_completed(stage)

    assert repair(stage, "reopen") == "Succeeded"
    assert steps(stage)["upload"] == "Succeeded"


def test_a_nudge_records_what_a_failed_save_lost(argo, repair):
    stage = argo("v4.1.2")
    scenarios.save_refused(stage)

    assert repair(stage, "nudge") == "Succeeded"


@pytest.mark.parametrize("phase", ["Succeeded", "Failed"])
def test_closing_a_loop_ends_the_run_as_its_items_did(argo, repair, phase):
    stage = argo("v3.5.10")
    scenarios.loop_left_open(stage, failing=phase == "Failed")

    assert repair(stage, "close-group") == phase


def test_terminate_ends_a_dag_with_an_unresolved_reference(argo, repair):
    stage = argo("v4.1.2")
    scenarios.reads_a_skipped_loop(stage, in_dag=True)

    assert repair(stage, "terminate-run") == "Failed"


def test_failing_the_row_ends_steps_with_an_unresolved_reference_and_runs_the_exit_handler(argo, repair):
    stage = argo("v4.1.2")
    scenarios.reads_a_skipped_loop(stage, in_dag=False, onExit="tool")

    assert repair(stage, "fail-group") == "Failed"
    assert steps(stage)["audit.onExit"] == "Succeeded"


def test_terminate_ends_a_run_whose_hook_cannot_be_evaluated(argo, repair):
    stage = argo("v3.5.10")
    scenarios.hook_cannot_be_evaluated(stage)

    assert repair(stage, "terminate-run") == "Failed"


def test_raising_parallelism_starts_the_step_behind_a_daemon(argo, repair):
    stage = argo("v4.1.2")
    scenarios.daemon_fills_parallelism(stage)

    assert repair(stage, "raise-parallelism") == "Succeeded"


def test_force_finish_ends_the_run_frees_its_lock_and_leaves_its_ttl_to_run(argo, act):
    stage = argo("v4.1.2")
    ttl = {"secondsAfterCompletion": 600}  # less than the run's age
    spec = scenarios.reads_a_skipped_loop(stage, in_dag=False, locked=True, ttlStrategy=ttl)
    scenarios.queue(stage, "next", spec)
    stage.name = "audit"

    assert act(stage, "force-finish") == ["force-finish"]
    until(lambda: stage.kube.get("Workflow", "next")["status"]["phase"] == "Running", "the lock to pass on")
    assert stage.completed()
    assert stage.status()["phase"] == label(stage.workflow(), "phase") == "Failed"
    assert stage.live_nodes() == {}


def test_force_finish_holds_on_an_older_controller(argo, act):
    stage = argo("v3.5.10")
    scenarios.hook_cannot_be_evaluated(stage)

    assert act(stage, "force-finish") == ["force-finish"]
    assert stage.completed()
    assert stage.live_nodes() == {}
