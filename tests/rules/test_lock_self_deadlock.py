import pytest

from reconciler.argo import deadlocks
from tests.support.queues import add_run, empty_scene, matches

KIND = "lock-self-deadlock"


@pytest.fixture
def scene():
    return empty_scene()


def test_a_run_waits_for_the_mutex_that_it_holds(scene):
    add_run(scene, "one", holds=["db"], waits=[("db", "team/one")])
    add_run(scene, "bystander", waits=[("db", "team/one")])

    [finding] = matches(scene, KIND)
    assert finding.summary == "The run waits for mutex db, which it holds itself."
    assert [plan.safety for plan in finding.remedies] == ["advice", "confirm"]
    assert not matches(scene, KIND, minutes=0.5)


def test_siblings_may_queue_behind_one_that_works(scene):
    add_run(scene, "one", holds=["db"], waits=[("db", "team/one")], is_working=True)
    assert not matches(scene, KIND)


def test_each_run_on_a_cycle_is_reported_and_no_other(scene):
    add_run(scene, "one", holds=["a"], waits=[("b", "team/two")])
    add_run(scene, "two", holds=["b"], waits=[("a", "team/one")])
    add_run(scene, "behind", holds=["c"], waits=[("a", "team/one")])

    assert [each.cause for each in matches(scene, KIND)] == ["Runs wait for each other"] * 2
    assert deadlocks(scene.case().fleet) == [{"team/Mutex/a", "team/Mutex/b"}]


@pytest.mark.parametrize("state", [{"is_working": True}, {"suspend": True}])
def test_a_cycle_through_a_run_that_may_yet_let_go_is_no_deadlock(scene, state):
    add_run(scene, "one", holds=["a"], waits=[("b", "team/two")])
    add_run(scene, "two", holds=["b"], waits=[("a", "team/one")], **state)
    assert not matches(scene, KIND)


def test_a_run_that_also_waits_for_a_lock_that_will_come_free_can_go_on(scene):
    add_run(scene, "one", holds=["a"], waits=[("a", "team/one"), ("b", "team/two")])
    add_run(scene, "two", holds=["b"], is_working=True)
    assert not matches(scene, KIND)


def test_a_very_long_cycle_needs_no_recursion(scene):
    for number in range(1500):
        add_run(scene, f"run-{number}", holds=[f"m{number}"], waits=[(f"m{(number + 1) % 1500}", "")])
    assert [len(cycle) for cycle in deadlocks(scene.case().fleet)] == [1500]
