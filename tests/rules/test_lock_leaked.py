import pytest

from tests.support.cases import Scene
from tests.support.queues import add_run, empty_scene, finish, matches

KIND = "lock-leaked"


@pytest.fixture
def scene():
    scene = empty_scene()
    add_run(scene, "waiter", waits=[("db", "team/holder")], created=-120)
    return scene


def test_every_waiter_shares_one_cause_and_is_told_to_restart_the_controller(scene):
    finish(scene, add_run(scene, "holder"))
    add_run(scene, "second", waits=[("db", "team/holder")], created=-60)

    first, second = matches(scene, KIND)
    assert (first.cause, first.summary, first.is_shared) == (second.cause, second.summary, True)
    assert "`kubectl -n team rollout restart deployment/workflow-controller`" in first.remedies[0].effects[0]
    assert first.remedies[0].safety == "advice"


def test_a_holder_named_before_the_last_resync_may_be_an_old_one(scene):
    finish(scene, add_run(scene, "holder"))
    assert not matches(scene, KIND, minutes=20)


def test_a_newcomer_that_is_told_of_the_finished_holder_proves_it_at_once(scene):
    finish(scene, add_run(scene, "holder"))
    add_run(scene, "newcomer", waits=[("db", "team/holder")], created=2)
    assert len(matches(scene, KIND, minutes=3)) == 2


def test_a_deleted_holder_may_be_a_hand_over_unless_its_deletion_was_seen(scene):
    [finding] = matches(scene, KIND)
    assert finding.is_undated
    assert "If that was seconds ago" in finding.doubts[0]


def test_a_stale_name_does_not_count_while_another_run_holds_the_lock(scene):
    finish(scene, add_run(scene, "holder"))
    add_run(scene, "next", holds=["db"], namespace="elsewhere", is_working=True)
    assert not matches(scene, KIND)


def test_a_holder_in_a_namespace_that_was_not_listed_is_not_gone():
    scene = empty_scene()
    add_run(scene, "waiter", waits=[("db", "elsewhere/holder")])
    assert not matches(scene, KIND, listed="team")


def test_it_is_only_likely_when_some_namespaces_were_not_listed(scene):
    finish(scene, add_run(scene, "holder"))
    assert matches(scene, KIND, listed="team")[0].certainty == "likely"


def test_a_dead_controller_is_not_a_leak(scene):
    finish(scene, add_run(scene, "holder"))
    assert not matches(scene, KIND, lease_age=30)


def test_only_evidence_names_a_holder_in_another_namespace():
    scene = empty_scene()
    add_run(scene, "waiter", waits=[("db", "payments/secret")])
    finish(scene, add_run(scene, "secret", namespace="payments"))

    [finding] = matches(scene, KIND)
    assert [each.namespace for each in finding.evidence if "secret" in each.text] == ["payments"]
    assert "secret" not in repr((finding.cause, finding.summary, finding.remedies))


@pytest.mark.parametrize(
    "recording", ["healthy-mutex-granted-after-wait.v4.1.2", "lock-queue-headed-by-suspended-workflow.v3.5.10"]
)
def test_a_finished_run_that_is_still_named_is_not_enough(recording):
    assert not matches(Scene(recording), KIND)
