import pytest

from tests.support.cases import Scene

HOOK = "stopped-before-exit-hook.v3.5.2"
NEVER_RAN = "stopped-and-exit-hook-may-never-start.v4.1.2"


def test_it_blames_the_hook():
    scene = Scene(HOOK)

    assert scene.finding().cause == "Stopped before an exit hook ended"
    assert scene.finding().nodes == (scene.node("train.onExit")["id"],)


def test_it_waits_for_as_long_as_the_hook_works():
    assert Scene("stopped-and-exit-hook-still-working.v3.5.2").diagnosis(minutes=600).matches == ()


def test_it_is_only_likely_when_pods_were_not_seen():
    scene = Scene(HOOK).unseen("Pod")

    assert (scene.finding().certainty, scene.remedy().safety) == ("likely", "confirm")


def test_it_is_only_likely_when_outputs_may_be_in_a_result_that_was_not_seen():
    scene = Scene(HOOK).unseen("WorkflowTaskResult")
    assert scene.finding().certainty == "confirmed"
    scene.template("train.onExit")["outputs"] = {"parameters": [{"name": "receipt"}]}

    assert scene.finding().certainty == "likely"


def test_it_leaves_a_daemon_that_is_still_up_out_of_the_repair():
    scene = Scene(HOOK).add_running_step("cache", daemoned=True)

    assert list(scene.diagnosis().stuck[0].remedies[0].writes[0].body["status"]["nodes"]) == [
        scene.node("train.onExit")["id"]
    ]


def test_it_says_nothing_of_offloaded_nodes():
    assert Scene(HOOK).offloaded().diagnosis().matches == ()


def test_it_warns_of_a_hook_that_never_ran():
    [warning] = Scene(NEVER_RAN).diagnosis().warnings

    assert 'The exit hook of "train" never ran' in warning.summary


@pytest.mark.parametrize("shutdown", ["Terminate", ""])
def test_it_misses_a_hook_only_after_a_stop(shutdown):
    scene = Scene(NEVER_RAN)
    scene.workflow["spec"]["shutdown"] = shutdown

    assert scene.diagnosis().warnings == ()
