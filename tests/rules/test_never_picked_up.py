import pytest

from tests.support.cases import Scene
from tests.support.queues import add_run, matches

KIND = "never-picked-up"


@pytest.fixture
def scene():
    return Scene("instance-id-missing.v4.1.2")


def remedies(finding):
    return [plan.name for plan in finding.remedies]


def test_it_offers_the_instance_id_of_the_only_controller(scene):
    plan = scene.remedy()
    assert (plan.name, plan.safety, plan.needs_admin) == ("set-instance-id", "confirm", True)
    assert list(plan.writes[0].body["metadata"]["labels"].values()) == ["blue"]


def test_a_new_run_does_not_match(scene):
    assert not matches(scene, KIND, minutes=0.5)


def test_a_manifest_that_was_never_submitted_does_not_match(scene):
    del scene.workflow["metadata"]["creationTimestamp"]
    assert not matches(scene, KIND)


def test_a_dead_controller_is_a_shared_cause(scene):
    [finding] = matches(scene, KIND, lease_age=30)
    assert (finding.cause, finding.is_shared) == ("Controller team/workflow-controller is down", True)


def test_a_live_controller_keeps_its_run_and_is_given_time(scene):
    assert not matches(scene, KIND, minutes=3, lease_age=0)
    assert remedies(*matches(scene, KIND, lease_age=0)) == ["check-controller"]


def test_a_later_run_of_the_same_instance_shows_a_controller_out_of_sight(scene):
    add_run(scene, "later", created=5, is_working=True)
    [finding] = matches(scene, KIND)
    assert (remedies(finding), finding.certainty) == (["check-controller"], "likely")


def test_it_does_not_choose_between_two_controllers(scene):
    scene.add("ConfigMap", "red-workflow-controller-configmap", data={"instanceID": "red"})
    assert remedies(*matches(scene, KIND)) == ["check-controller"]
