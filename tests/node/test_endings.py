"""Stop and Terminate, with containers that obey the signal and containers that do not."""

from contextlib import ExitStack

import pytest

from tests.support.containers import DEAF, FOR_EVER, await_state, shell
from tests.support.specs import call, in_sequence
from tests.support.waiting import until

BRIEF_GRACE = '{"terminationGracePeriodSeconds": 2}'


def start(stage, script, **fields):
    calls = [call("work", "work"), call("publish")]
    stage.submit("job", in_sequence(calls, shell("work", script), shell("tool"), podSpecPatch=BRIEF_GRACE, **fields))
    pod = await_state(stage.kube, stage.pod(".work"), "running")
    until(lambda: stage.phases().get("work") == "Running", "the step to run")
    return pod


@pytest.mark.parametrize(("command", "handler"), [("stop", "Succeeded"), ("terminate", None)])
def test_an_ending_has_worked_once_the_step_has_stopped(stage, desk, plane, command, handler):
    pod = start(stage, FOR_EVER, onExit="tool")

    said = desk.act(command, "job", minutes=0)

    assert "Worked." in said, said
    assert not plane.is_running(pod, "main")
    stage.wait_for_end()
    assert (stage.status()["phase"], stage.phases().get("job.onExit")) == ("Failed", handler)
    assert "publish" not in stage.phases()


def test_a_step_that_ignores_the_signal_is_named_and_can_be_killed_at_once(stage, desk, plane):
    lock = {"mutex": {"name": "ledger"}} if stage.controller.version < "v3.6" else {"mutexes": [{"name": "ledger"}]}
    pod = start(stage, DEAF, synchronization=lock)

    said = desk.act("terminate", "job", minutes=0, env={"REFLOAT_VERIFY_TIMEOUT": "10s"})

    assert "Argo may pass mutex ledger to the next run before these containers have stopped" in said
    assert "Not seen to work" in said
    assert f"main in pod {pod['metadata']['name']} still runs" in said
    assert plane.is_running(pod, "main")
    assert "Resubmit (confirm)" in desk.act("resubmit", "job", "--dry-run", minutes=0)
    assert desk.finding("job", minutes=5)["remedies"][0]["name"] == "delete-pod"

    desk.repair("job", "", "delete-pod", minutes=0)
    assert not plane.is_running(pod, "main")
    stage.wait_for_end()


def test_a_signal_that_was_lost_while_the_kubelet_was_down_is_made_up_for(stage, desk, plane):
    stage.controller.env["TASK_RESULT_TIMEOUT_DURATION"] = "10m"  # as by default; after it Argo ends the run
    pod = start(stage, FOR_EVER)
    with ExitStack() as controller:
        with plane.kubelet_stopped():
            stage.patch({"spec": {"shutdown": "Terminate"}})
            until(lambda: stage.phases()["work"] == "Failed", "Argo to give the step up")
            until(lambda: "signaled container" in stage.controller.output(), "the signal to fail")
            # 4.1 signals again at its next pass over the run, which can be seconds or many minutes away.
            controller.enter_context(stage.controller.frozen())
        assert plane.is_running(pod, "main")
        assert "delete-pod" in desk.act("terminate", "job", minutes=0)
        assert "delete-pod" in desk.act("force-finish", "job", minutes=0)

        desk.repair("job", "shutdown-not-honoured", "delete-pod", minutes=5)

        assert not plane.is_running(pod, "main")
    stage.wait_for_end()
