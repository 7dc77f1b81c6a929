from datetime import timedelta

import pytest

from reconciler.actions.definition import NotOfferedError
from reconciler.actions.offers import offer
from reconciler.argo import keys
from reconciler.plans import Safety
from tests.support.cases import Scene

STUCK = "daemons-fill-parallelism.v4.1.2"


def forced(scene, minutes=60):
    return offer(scene.diagnosis(minutes), "force-finish", now=scene.captured_at + timedelta(minutes=minutes))


def test_one_write_ends_the_run_and_its_nodes_and_keeps_the_lock_record():
    scene = Scene(STUCK)
    plan = forced(scene).plan

    [write] = plan.writes
    status = write.body["status"]
    assert (plan.safety, plan.needs_admin) == (Safety.CONFIRM, True)
    assert write.body["metadata"]["labels"] == {keys.COMPLETED: "true", keys.PHASE: "Failed"}
    assert (status["phase"], status["finishedAt"]) == ("Failed", scene.time(60))
    assert {"type": "Completed", "status": "True"} in status["conditions"]
    assert [status["nodes"][key]["phase"] for key in scene.status["nodes"]] == ["Failed"] * 4
    assert "synchronization" not in status


def test_the_preview_lists_what_this_run_loses_and_the_gentler_remedy():
    scene = Scene(STUCK)
    assert "exit handler" not in " ".join(forced(scene).plan.losses)
    scene.spec.update(onExit="work", volumeClaimTemplates=[{"metadata": {"name": "scratch"}}])
    scene.status["synchronization"] = {"mutex": {"holding": [{"mutex": "team/Mutex/ledger"}]}}

    chosen = forced(scene)
    for lost in ('"test"', "exit handler", '"scratch"', "team/Mutex/ledger", scene.pod("broker")["metadata"]["name"]):
        assert lost in " ".join(chosen.plan.losses)
    assert [plan.name for plan in chosen.plan.instead] == ["raise-parallelism"]


def test_a_phase_that_argo_gave_is_kept():
    scene = Scene("failed-without-finished-at.v3.5.4")
    scene.status["phase"] = "Error"

    assert forced(scene).plan.writes[0].body["status"]["phase"] == "Error"


@pytest.mark.parametrize(
    ("recording", "minutes", "reason"),
    [
        ("healthy-daemon-step.v4.1.2", 60, "not stuck"),
        ("task-group-left-running-injected.v3.5.10", 7, "grace period"),
        ("stopped-before-exit-hook.v3.5.2", 60, "already finished"),
    ],
)
def test_it_is_only_for_a_stuck_run_that_has_not_finished(recording, minutes, reason):
    with pytest.raises(NotOfferedError, match=reason):
        forced(Scene(recording), minutes)
