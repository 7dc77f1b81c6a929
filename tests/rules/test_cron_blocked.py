from datetime import UTC, datetime

import msgspec
import pytest

from reconciler.argo import MOST_MISSED, Cron, cron_state
from tests.support.cases import Scene
from tests.support.queues import finish, matches

KIND = "cron-blocked"
STUCK, HEALTHY = "cron-behind-stuck-run.v4.1.2", "healthy-cron-forbid-with-live-run.v4.1.2"


def test_it_follows_the_finding_of_the_run_that_blocks():
    assert [each.kind for each in Scene(STUCK).diagnosis().stuck] == ["shutdown-not-honoured", KIND]


def test_a_long_but_healthy_run_does_not_match():
    assert not matches(Scene(HEALTHY), KIND)


@pytest.mark.parametrize("change", [{"suspend": True}, {"concurrencyPolicy": "Allow"}, {"schedules": ["@every 24h"]}])
def test_a_cron_that_has_lost_nothing_is_not_blocked(change):
    scene = Scene(STUCK)
    scene.one("CronWorkflow")["spec"] |= change
    assert not matches(scene, KIND)


def test_a_finished_run_matches_only_once_argo_should_have_dropped_it():
    scene = Scene(HEALTHY).without("Pod")
    finish(scene, scene.workflow, minutes=59)
    assert not matches(scene, KIND)
    assert matches(scene, KIND, minutes=70)


def test_a_deleted_run_is_judged_by_its_remains():
    scene = Scene(HEALTHY).without("Workflow", "Pod")
    assert not matches(scene, KIND, minutes=20)
    assert [each.certainty for each in matches(scene, KIND)] == ["likely"]


def state_of(**spec):
    """A day and a half after its last run."""
    cron = {"metadata": {}, "spec": spec, "status": {"lastScheduledTime": "2026-01-05T00:00:00Z"}}
    return cron_state(msgspec.convert(cron, Cron), datetime(2026, 1, 6, 12, tzinfo=UTC))


@pytest.mark.parametrize(
    ("spec", "missed"),
    [
        ({"schedule": "@daily"}, 1),
        ({"schedule": "@every 10h30m"}, 3),
        ({"schedule": "0 12 ? * *"}, 1),
        ({"schedule": "0 12 * * *", "timezone": "Asia/Tokyo"}, 2),
        ({"schedule": "CRON_TZ=Asia/Tokyo 0 12 * * *"}, 2),
        ({"schedules": ["0 0 * * *", "0 0,6 * * *"]}, 3),
        ({"schedule": "* * * * *"}, MOST_MISSED),
        ({"schedule": "* * * * *", "when": "{{= false }}"}, 0),
    ],
)
def test_it_counts_missed_ticks(spec, missed):
    state = state_of(**spec)
    assert (state.missed, state.problem) == (missed, "")


@pytest.mark.parametrize(
    "spec",
    [{}, {"schedule": "61 * * * *"}, {"schedule": "@every day"}, {"schedule": "@daily", "timezone": "Mars/Olympus"}],
)
def test_a_schedule_that_cannot_be_read_is_a_problem(spec):
    state = state_of(**spec)
    assert state.problem
    assert not state.missed
