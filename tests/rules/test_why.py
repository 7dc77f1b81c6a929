from datetime import timedelta

import pytest

from reconciler.rules import Diagnosis
from reconciler.rules.why.why import why_of
from tests.support import recordings
from tests.support.cases import Scene
from tests.support.queues import add_run, empty_scene


def sentence(scene, minutes=0):
    why = why_of(Diagnosis(scene.case()))
    return why and why.sentence(scene.captured_at + timedelta(minutes=minutes))


@pytest.mark.parametrize(
    ("recording", "expected"),
    [
        ("healthy-waiting-on-mutex.v3.5.10", "Waiting for mutex catalog, held by team/catalog-publish-a4k2v for 4 min"),
        ("healthy-retry-in-backoff.v4.1.2", "Retry 1 of 3 starts in 25 min"),
        ("healthy-suspend-node.v4.1.2", "Suspended until someone resumes it"),
        ("healthy-spec-suspend.v4.1.2", "Suspended until someone resumes it"),
        ("healthy-mutex-granted-after-wait.v4.1.2", "1 pod running"),
        ("healthy-exit-handler-under-stop.v4.1.2", "1 pod running for an exit handler"),
        ("healthy-postponed-by-parallelism.v4.1.2", "Queued behind the controller's parallelism limit for 4 min"),
        ("healthy-run-diamond-with-failure.v3.5.10", 'Step "ferries" failed: Error (exit code 2)'),
        ("stopped-while-waiting-on-step-lock.v4.1.2", 'Stopped on request, which cut "publish" short'),
        ("healthy-run-nested-steps.v4.1.2", None),
    ],
)
def test_it_says_where_a_run_is(recording, expected):
    assert sentence(Scene(recording), minutes=4) == expected


def test_every_run_that_has_not_succeeded_gets_a_sentence():
    for recording in {row["recording"] for row in recordings.expected()}:
        for case in Scene(recording).inventory().cases():
            why = why_of(Diagnosis(case))
            assert (why is None) == (case.workflow.status.phase == "Succeeded"), recording
            assert why is None or "Refloat" not in why.text, recording


def test_a_stuck_run_gets_its_finding():
    diagnosis = Scene("instance-id-missing.v4.1.2").diagnosis()
    assert why_of(diagnosis).text == diagnosis.stuck[0].summary


def test_a_timed_pause_says_when_it_ends():
    scene = Scene("healthy-suspend-node.v4.1.2")
    [node] = [each for each in scene.status["nodes"].values() if each["type"] == "Suspend"]
    node["startedAt"] = scene.time()
    scene.template(node["displayName"])["suspend"] = {"duration": "600"}
    assert sentence(scene).endswith("ends in 10 min")


def test_a_holder_in_another_namespace_can_be_hidden():
    scene = empty_scene()
    add_run(scene, "waiter", waits=[("db", "payments/x")])
    add_run(scene, "x", holds=["db"], namespace="payments", is_working=True)

    why = why_of(Diagnosis(scene.case()))
    assert (why.text, why.namespace) == ("Waiting for mutex db, held by payments/x", "payments")
    assert why.discreet == "Waiting for mutex db, held by a run in another namespace"


@pytest.fixture
def failed():
    """Its step "ferries" failed, and tests add a failure that came before that."""
    return Scene("healthy-run-diamond-with-failure.v3.5.10")


def add_failure(scene, step, **fields):
    return scene.add_node(step, "Pod", "Failed", finishedAt=scene.time(-30), message="early", **fields)


def test_the_earliest_failure_is_named(failed):
    add_failure(failed, "lint")
    assert sentence(failed) == 'Step "lint" failed: early'


def test_a_step_group_is_not_named_by_its_number(failed):
    failed.add_node("[2]", "StepGroup", "Error", finishedAt=failed.time(-30), message="invalid withParam")
    assert sentence(failed) == "A row of steps failed: invalid withParam"


def test_an_attempt_that_was_retried_is_passed_over(failed):
    failed.add_node("lint", "Retry", "Failed", message="No more retries left")
    add_failure(failed, "lint(0)")
    add_failure(failed, "lint(1)")["message"] = "last"
    assert sentence(failed) == 'Step "lint" failed: last'


def test_a_failure_under_continue_on_is_passed_over_at_any_depth(failed):
    failed.template(failed.name)["dag"]["tasks"].append({"name": "checks", "continueOn": {"failed": True}})
    add_failure(failed, "lint", inside=failed.add_node("checks", "Steps", "Failed"))
    assert "ferries" in sentence(failed)


def test_a_failure_that_another_task_dealt_with_is_passed_over(failed):
    failed.template(failed.name)["dag"]["tasks"].append({"name": "fix", "depends": "lint.Failed"})
    add_failure(failed, "lint")
    failed.add_node("fix", "Pod", "Succeeded")
    assert "ferries" in sentence(failed)


def test_a_very_long_word_in_depends_is_read_in_one_pass(failed):
    failed.template(failed.name)["dag"]["tasks"].append({"name": "fix", "depends": "1" * 500_000 + " || lint.Failed"})
    add_failure(failed, "lint")
    failed.add_node("fix", "Pod", "Succeeded")
    assert "ferries" in sentence(failed)
