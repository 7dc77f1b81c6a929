"""The stories that take more than one run to tell, as a pass over the demo stores them."""

from datetime import UTC, datetime, timedelta

import pytest

from reconciler.actions import requests
from reconciler.actions.choosing import Request
from reconciler.actions.runner import execute
from reconciler.actors import Actor, Door
from reconciler.argo import keys, run_name
from reconciler.bulk import batches, dispatch
from reconciler.cluster import read_all
from reconciler.conf import Settings
from reconciler.crons.summaries import summaries_of
from reconciler.demo import DemoCluster
from reconciler.demo.player import RUN_STARTS_EVERY
from reconciler.history.changes import comparison_for
from reconciler.incidents.causes import causes_of, members_by_cause, runs_of
from reconciler.models import Action, CronWorkflow, Incident
from reconciler.rules.failures import FEWEST_FAILURES
from reconciler.targets.target import Target

pytestmark = pytest.mark.django_db

ACTOR = Actor("ana", Door.PAGE)
ROWS_THAT_FIT = 20  # on the home page, in a window of 1400 by 900
STARTS = [
    datetime(2031, 3, 4, 5, 6, 7, tzinfo=UTC),
    datetime(2031, 3, 4, 0, 0, 0, tzinfo=UTC),
    datetime(2032, 2, 29, 23, 59, 59, 999_999, tzinfo=UTC),
]
at_any_start = pytest.mark.parametrize("start", STARTS, ids=str)


@pytest.fixture
def start():
    return STARTS[0]


@pytest.fixture
def target(clock, start, one_pass, monkeypatch):
    monkeypatch.setattr("reconciler.cluster.second_look.SECONDS", 0)  # these tapes hold still
    clock.stop_at(start)
    target = Target.register(DemoCluster(), Settings())
    one_pass(target)
    return target


def causes():
    return causes_of(members_by_cause(Incident.objects.leading()), ACTOR)


def cause_of(kind):
    (cause,) = (cause for cause in causes() if cause.lead.kind == kind)
    return cause


def cron_named(name, now):
    (summary,) = summaries_of(list(CronWorkflow.objects.filter(name=name)), now, past=200, coming=1)
    return summary


@pytest.mark.slow
def test_every_cause_fits_on_one_screen(target, clock, one_pass):
    for _ in range(FEWEST_FAILURES):  # the loop that fails then has a row too
        clock.advance(RUN_STARTS_EVERY)
        one_pass(target)

    assert {cause.category for cause in causes()} >= {"stuck", "failing", "schedule", "approval"}
    assert len(causes()) <= ROWS_THAT_FIT


@at_any_start
def test_a_hung_step_and_the_cron_that_it_holds_are_one_cause(target, start):
    cause = cause_of("step-hung")
    states = [tick.state for tick in cron_named("usage-rollup", start).ticks]

    assert (cause.runs, cause.crons, cause.remedy.name) == (1, 1, "restart-step")
    assert "over 6 runs" in cause.finding.summary
    assert timedelta(minutes=115) < start - cause.since < timedelta(minutes=135)
    assert states[:7] == ["succeeded"] * 6 + ["running"]
    assert states[7:] in (["missed"] * 7, ["missed"] * 8)  # the newest tick has a minute to start


@at_any_start
@pytest.mark.parametrize("name", ["usage-rollup", "cache-warmup"])
def test_a_crons_runs_are_named_after_its_ticks(target, start, name):
    inventory = read_all(target.cluster, [""], target.settings).inventory
    runs = {run.name: run for run in inventory.workflows.values() if run.cron == name}
    cron = cron_named(name, start)
    ticks = [tick.at for tick in cron.ticks if tick.workflow]

    assert runs.keys() == {run_name(name, tick) for tick in ticks}
    assert cron.last_scheduled_at == ticks[-1]
    for tick in ticks:
        assert datetime.fromisoformat(runs[run_name(name, tick)].meta.annotations[keys.SCHEDULED_TIME]) == tick


@pytest.mark.slow
def test_restarting_the_hung_step_leaves_no_tick_to_miss(target, clock, one_pass):
    run = runs_of(cause_of("step-hung")).get()
    request = Request(ACTOR, (run.namespace, run.name), "", "restart-step")
    clock.run_at(10)

    (done,) = execute(target, requests.submit(target, request, requests.preview(target, request).fingerprint), ACTOR)
    clock.advance(timedelta(minutes=1))
    one_pass(target)
    missed = cron_named("usage-rollup", clock.now()).missed
    clock.advance(timedelta(hours=3))
    one_pass(target)

    assert done.outcome == Action.Outcome.VERIFIED
    assert cron_named("usage-rollup", clock.now()).missed == missed
    assert not Incident.objects.open().filter(cron__name="usage-rollup").exists()
    assert not Incident.objects.open().filter(workflow=run).exists()


def test_a_suspended_cron_misses_nothing_however_long_the_demo_runs(target, clock, one_pass):
    clock.advance(timedelta(hours=12))
    one_pass(target)
    cron = cron_named("cache-warmup", clock.now())

    assert cron.state == "suspended"
    assert {tick.state for tick in cron.ticks} == {"succeeded", "skipped"}


def test_a_cron_without_its_template_has_never_run(target, start):
    cause = cause_of("schedule-missed")

    assert "WorkflowTemplate retention-policy does not exist" in cause.finding.summary
    assert {tick.state for tick in cron_named("retention-sweep", start).ticks} == {"missed"}


def test_the_runs_that_ran_out_of_memory_are_one_cause_and_show_the_edit(target):
    cause = cause_of("runs-failing")
    changes = comparison_for(cause.failure_group).changes

    assert cause.runs == 5
    assert "OOMKilled" in cause.title
    assert [(change.before, change.after) for change in changes] == [
        ("example.test/resizer:3.8", "example.test/resizer:4.0"),
        ("2Gi", "512Mi"),
    ]


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_the_runs_with_one_bad_image_are_terminated_together(target, clock, one_pass):
    batch = batches.preview(target, ACTOR, runs_of(cause_of("pod-cannot-start")), "terminate-run")
    clock.run_at(10)

    assert batches.confirm(target, batch, ACTOR, count=4)
    dispatch.start(target, batch, ACTOR).result()
    one_pass(target)

    assert [action.outcome for action in Action.objects.all()] == [Action.Outcome.VERIFIED] * 4
    assert "pod-cannot-start" not in {cause.lead.kind for cause in causes()}


def test_an_approval_has_waited_long(target):
    assert runs_of(cause_of("approval-waiting")).get().name == "checkout-rollout-y9f3n"
