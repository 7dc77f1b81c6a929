from dataclasses import replace
from datetime import timedelta

import pytest

from reconciler.argo import Kind, Need
from reconciler.plans import Safety
from reconciler.rules import diagnose
from tests.support.cases import Scene

STUCK = "controller-down-while-pod-finished.v4.1.2"


def findings_with_lease(recording, renewed):
    scene = Scene(recording)
    scene.add("Lease", "workflow-controller", spec={"renewTime": scene.time(renewed)})
    case, now = scene.case(), scene.captured_at + timedelta(hours=1)
    fleet = replace(case.fleet, answered={Need(Kind.LEASE, scene.namespace): now})
    return diagnose(replace(case, fleet=fleet), now).matches


def test_a_short_lag_does_not_match():
    assert Scene(STUCK).diagnosis(minutes=3).matches == ()


def test_a_live_controller_gets_a_safe_nudge():
    [finding] = findings_with_lease(STUCK, renewed=60)

    assert not finding.is_shared
    assert (finding.remedies[0].name, finding.remedies[0].safety) == ("nudge", Safety.SAFE)


@pytest.mark.parametrize(
    "recording", [STUCK, "terminated-while-suspended.v4.1.2", "task-group-left-running-injected.v3.5.10"]
)
def test_a_dead_controller_is_one_cause_for_every_run_that_waits_for_it(recording):
    [finding] = findings_with_lease(recording, renewed=0)

    assert finding.is_shared
    assert finding.cause == "Controller team/workflow-controller is down"
    assert [plan.safety for plan in finding.remedies] == [Safety.ADVICE]


def test_a_run_whose_pod_still_works_does_not_yet_miss_its_controller():
    assert findings_with_lease("healthy-daemon-step.v4.1.2", renewed=0) == ()


def test_a_pod_that_does_not_say_when_it_ended_proves_no_delay():
    scene = Scene(STUCK)
    scene.pod("dump")["status"] = {"phase": "Failed", "reason": "Evicted"}

    assert scene.finding().is_undated
    assert "does not say when it ended" in scene.finding().doubts[0]
