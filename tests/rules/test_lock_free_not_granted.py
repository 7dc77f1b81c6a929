from tests.support.cases import Scene
from tests.support.queues import matches, other_run

KIND = "lock-free-not-granted"
SUSPENDED, RAISED = "lock-queue-headed-by-suspended-workflow.v4.1.2", "semaphore-limit-raised.v3.5.2"


def limits(scene):
    return next(each for each in scene.all("ConfigMap") if each["metadata"]["name"] == "limits")


def test_it_names_the_suspended_run_to_resume():
    [finding] = matches(Scene(SUSPENDED), KIND)
    assert "`refloat resume team/catalog-publish-g7m3d`" in finding.remedies[0].effects[0]


def test_a_suspended_run_further_back_blocks_nothing():
    scene = Scene(SUSPENDED)
    scene.workflow["spec"]["priority"] = 5
    assert not matches(scene, KIND, minutes=20)
    assert matches(scene, KIND)[0].cause.startswith("Nobody is given")


def test_a_free_slot_alone_is_a_hand_over():
    scene = Scene(SUSPENDED)
    del other_run(scene, "g7m3d")["spec"]["suspend"]
    assert not matches(scene, KIND)


def test_a_raised_limit_gets_a_safe_nudge():
    plan = Scene(RAISED).remedy()
    assert (plan.name, plan.safety) == ("nudge", "safe")


def test_a_limit_that_was_raised_a_moment_ago_does_not_match():
    scene = Scene(RAISED)
    limits(scene)["metadata"]["managedFields"] = [{"time": scene.time(59.5)}]
    assert not matches(scene, KIND)


def test_a_holder_that_was_deleted_makes_it_a_hand_over():
    scene = Scene(RAISED)
    scene.objects.remove(other_run(scene, "a4k2v"))
    assert not matches(scene, KIND)


def test_a_full_semaphore_does_not_match():
    scene = Scene(RAISED)
    limits(scene)["data"]["publishers"] = "1"
    assert not matches(scene, KIND)


def test_holders_may_be_in_namespaces_that_were_not_listed():
    [finding] = matches(Scene(RAISED), KIND, listed="team")
    assert (finding.certainty, finding.remedies[0].safety) == ("likely", "confirm")
