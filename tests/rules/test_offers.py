import pytest

from reconciler.argo import keys
from reconciler.rules.offers import NotOfferedError, NotStuckError, offer
from tests.support.cases import Scene

KILLED = "resource-step-deadline.v4.1.2"
HEALTHY = "healthy-secure-template-untouched.v4.1.2"


@pytest.mark.parametrize("name", ["stop", "terminate"])
def test_it_says_that_a_shutdown_cannot_help_and_what_can(name):
    chosen = offer(Scene(KILLED).diagnosis(), name)

    assert "will not end this run" in chosen.plan.cautions[0]
    assert [plan.name for plan in chosen.instead] == ["mark-reported", "stop-and-settle"]


@pytest.mark.parametrize("name", ["stop", "terminate"])
@pytest.mark.parametrize("recording", ["secure-template-edited", "secure-template-edited-pod-still-running"])
def test_it_treats_a_shutdown_of_a_changed_secure_run_as_waiving_secure(recording, name):
    plan = offer(Scene(f"{recording}.v4.1.2").diagnosis(), name).plan

    assert plan.needs_admin
    assert any("waives the Secure check" in cost for cost in plan.costs)


@pytest.mark.parametrize("name", ["stop", "terminate"])
@pytest.mark.parametrize("recording", [HEALTHY, "healthy-template-edited-without-secure.v4.1.2"])
def test_it_shuts_down_a_healthy_run_with_one_field(recording, name):
    plan = offer(Scene(recording).diagnosis(), name).plan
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
        offer(Scene(recording).diagnosis(minutes), *request_)


def test_it_always_asks_before_a_forced_finalizer_removal():
    plan = offer(Scene("deleted-with-no-artifacts.v3.5.10").diagnosis(), "remove-finalizer").plan

    assert (plan.safety, plan.needs_admin, plan.argument) == ("confirm", True, keys.GC_FINALIZER)
