from datetime import timedelta

import pytest

from reconciler.actions.definition import NotOfferedError, NotStuckError
from reconciler.actions.offers import offer
from reconciler.argo import keys
from reconciler.rules import Diagnosis, diagnose, still_stuck
from tests.support.cases import Scene

KILLED = "resource-step-deadline.v4.1.2"
GATE = "healthy-suspend-node.v4.1.2"
HEALTHY = "healthy-secure-template-untouched.v4.1.2"


def offered(scene, *request, minutes=60):
    return offer(scene.diagnosis(minutes), *request, now=scene.captured_at)


@pytest.mark.parametrize("name", ["stop", "terminate"])
def test_it_says_that_a_shutdown_cannot_help_and_what_can(name):
    chosen = offered(Scene(KILLED), name)

    assert "will not end this run" in chosen.plan.cautions[0]
    assert [plan.name for plan in chosen.plan.instead] == ["mark-reported", "stop-and-settle"]


@pytest.mark.parametrize("name", ["stop", "terminate"])
@pytest.mark.parametrize("recording", ["secure-template-edited", "secure-template-edited-pod-still-running"])
def test_it_treats_a_shutdown_of_a_changed_secure_run_as_waiving_secure(recording, name):
    plan = offered(Scene(f"{recording}.v4.1.2"), name).plan

    assert plan.needs_admin
    assert any("waives the Secure check" in cost for cost in plan.costs)


@pytest.mark.parametrize("name", ["stop", "terminate"])
@pytest.mark.parametrize("recording", [HEALTHY, "healthy-template-edited-without-secure.v4.1.2"])
def test_it_shuts_down_a_healthy_run_with_one_field(recording, name):
    plan = offered(Scene(recording), name).plan
    [write] = plan.writes

    assert (plan.safety, plan.needs_admin, plan.cautions) == ("confirm", False, ())
    assert (set(write.body), write.body["spec"]) == ({"metadata", "spec"}, {"shutdown": name.title()})


@pytest.mark.parametrize(
    ("recording", "minutes", "request_", "error", "words"),
    [
        (HEALTHY, 60, ["repair"], NotStuckError, "is not stuck"),
        (KILLED, 0, ["repair"], NotStuckError, "within its grace period"),
        (KILLED, 60, ["close-nodes"], NotOfferedError, "it has mark-reported and stop-and-settle"),
        (KILLED, 60, ["remove-finalizer"], NotOfferedError, "has no finalizer"),
        ("failed-without-finished-at.v3.5.4", 60, ["stop"], NotOfferedError, "Its remedy is mark-reported"),
        ("deleted-with-no-artifacts.v3.5.10", 60, ["remove-finalizer", "a/b"], NotOfferedError, keys.GC_FINALIZER),
    ],
)
def test_it_says_why_an_action_is_not_offered(recording, minutes, request_, error, words):
    with pytest.raises(error, match=words):
        offered(Scene(recording), *request_, minutes=minutes)


def test_it_always_asks_before_a_forced_finalizer_removal():
    plan = offered(Scene("deleted-with-no-artifacts.v3.5.10"), "remove-finalizer").plan

    assert (plan.safety, plan.needs_admin, plan.params) == ("confirm", True, {"finalizer": keys.GC_FINALIZER})


def suspended(recording):
    scene = Scene(recording)
    scene.workflow["spec"]["suspend"] = True
    return scene


@pytest.mark.parametrize(
    ("recording", "safety", "needs_admin"),
    [
        ("healthy-template-edited-without-secure.v4.1.2", "safe", False),
        (HEALTHY, "safe", True),
        ("secure-template-edited-pod-still-running.v4.1.2", "confirm", True),
    ],
)
def test_it_says_when_a_suspension_takes_a_controller_past_its_secure_check(recording, safety, needs_admin):
    plan = offered(Scene(recording), "suspend").plan

    assert (plan.safety, plan.needs_admin) == (safety, needs_admin)
    assert any("Secure" in line for line in plan.effects + plan.costs) == needs_admin


@pytest.mark.parametrize(("recording", "waives"), [(HEALTHY, False), ("secure-template-edited.v4.1.2", True)])
def test_a_plain_resume_costs_nothing_unless_the_template_has_changed_under_secure(recording, waives):
    plan = offered(suspended(recording), "resume").plan

    assert (bool(plan.costs), plan.needs_admin) == (waives, waives)


def test_it_names_each_step_that_a_resume_approves():
    scene = Scene(GATE)
    before = offered(scene, "resume").plan
    scene.add_node("go-live", "Suspend", "Running")
    (added,) = set(offered(scene, "resume").plan.losses) - set(before.losses)

    assert (before.safety, added) == ("confirm", 'Approves "go-live"')


def test_a_resume_has_worked_only_once_the_controller_has_moved():
    scene = Scene(GATE)
    plan = offered(scene, "resume").plan
    for key, fields in plan.writes[0].body["status"]["nodes"].items():
        scene.status["nodes"][key] |= fields
    assert not plan.goal.is_met(scene.case())
    scene.add_running_step("next")
    assert plan.goal.is_met(scene.case())


def test_offloaded_nodes_stop_a_resume_only_where_a_step_may_be_waiting():
    with pytest.raises(NotOfferedError, match="offloaded"):
        offered(suspended(GATE).offloaded(), "resume")
    assert offered(suspended(HEALTHY).offloaded(), "resume").plan.writes[0].body["spec"] == {"suspend": None}


def test_it_says_what_a_delete_collects_and_what_holds_it():
    scene = Scene("deleted-and-gc-pod-failed.v4.1.2")
    with pytest.raises(NotOfferedError, match="already being deleted, and waits for"):
        offered(scene, "delete")
    del scene.workflow["metadata"]["deletionTimestamp"]
    plan = offered(scene, "delete").plan

    assert (plan.safety, plan.needs_admin, plan.losses) == ("confirm", True, ("s3://exports/ledger/2026-12.tgz",))
    assert "Artifact GC deletes its artifacts from storage." in plan.costs
    assert keys.GC_FINALIZER in plan.effects[0]


def test_a_finding_that_is_new_after_an_action_keeps_its_grace():
    diagnosis = Scene(KILLED).diagnosis(60)
    case = diagnosis.case
    began = diagnosis.stuck[0].since
    stuck_before = diagnose(case, began, timedelta())
    assert still_stuck(stuck_before, case, began, timedelta()) == list(stuck_before.stuck) != []
    assert still_stuck(Diagnosis(case), case, began, timedelta()) == []
