import pytest

from tests.support.cases import Scene
from tests.support.queues import add_run, matches, other_run

KIND = "parallelism-slot-leak"


@pytest.fixture
def scene():
    return Scene("slot-kept-by-finished-workflow.v4.1.2")


@pytest.mark.parametrize("setting", ["parallelism", "namespaceParallelism"])
def test_it_names_the_limit_and_the_run_that_keeps_the_slot(scene, setting):
    scene.one("ConfigMap")["data"] = {setting: "1"}

    [finding] = matches(scene, KIND)
    assert f"{setting} of 1" in finding.summary
    assert "`refloat delete team/catalog-publish-a4k2v`" in finding.remedies[0].effects[0]
    assert {plan.safety for plan in finding.remedies} == {"advice"}


def test_a_run_that_has_only_just_finished_does_not_match(scene):
    assert not matches(scene, KIND, minutes=2)


def blames_nobody_and_only_after_a_resync(scene):
    [late] = matches(scene, KIND)
    return not matches(scene, KIND, minutes=20) and late.cause == "No run holds the controller's slots" and late.doubts


def test_a_hand_over_from_a_deleted_run_is_given_time(scene):
    scene.objects.remove(other_run(scene, "a4k2v"))
    assert blames_nobody_and_only_after_a_resync(scene)


def test_a_free_slot_that_no_finished_run_accounts_for_is_not_blamed_on_one(scene):
    scene.one("ConfigMap")["data"]["parallelism"] = "2"
    assert blames_nobody_and_only_after_a_resync(scene)


def test_a_run_that_waits_for_a_lock_in_any_namespace_fills_a_slot(scene):
    add_run(scene, "waiter", waits=[("db", "team/other")], namespace="elsewhere")
    assert not matches(scene, KIND)


def test_with_no_limit_in_sight_it_blames_no_finished_run(scene):
    assert blames_nobody_and_only_after_a_resync(scene.unseen("ConfigMap"))
