"""What is learnt of durations, and the limits that follow."""

import random
from datetime import timedelta
from statistics import median

import msgspec
import pytest

from benchmarks.baselines import HISTORIES, replay
from reconciler.archive import erasure
from reconciler.argo import Baseline as Durations
from reconciler.argo import Workflow, series_of, step_path
from reconciler.argo.objects import Node
from reconciler.history import learning
from reconciler.mirror import mirror
from reconciler.models import Baseline
from reconciler.models import Workflow as Row
from tests.support.runs import add_failure, add_history, add_running, add_success, ago, run_of


def stored():
    return {step: usual for (step,), usual in Baseline.objects.durations_by("step").items()}


def parsed(change=None, **parts):
    run = run_of("run", "Running", ago(minutes=1), **parts)
    run["metadata"] |= change or {}
    return Workflow.parse(msgspec.json.encode(run))


@pytest.mark.parametrize("history", HISTORIES)
def test_few_healthy_runs_are_flagged_and_every_hang_is(history):
    outcome = replay(HISTORIES[history], series=12, runs=500, seed=7)
    assert outcome.flagged < outcome.judged / 1000
    assert median(outcome.delays) < (10 if history == "steady" else 400)


@pytest.mark.parametrize("seed", range(20))
def test_a_limit_lies_well_beyond_everything_that_was_seen(seed):
    draw = random.Random(seed)
    usual = Durations.of([draw.choice([0, 1, 60, 10**9]) * draw.random() for _ in range(draw.randint(5, 200))])
    assert usual.longest + timedelta(minutes=2) <= min(usual.limit(), usual.limit_for_the_last())
    assert usual.low <= usual.median <= usual.high <= usual.longest


def test_it_says_what_is_usual_or_that_it_knows_too_little():
    assert Durations.of(range(240, 400, 4)).usually == "usually 4 to 6 min, over 40 runs"
    assert Durations.of([50, 50, 60, 4000, 4000]).usually == "usually 50 s to 1 h 6 min, over 5 runs"
    assert Durations.of([60, 60]).usually == "too little history: 2 successful runs of the 5 needed"


def test_only_successes_count_and_each_only_once(cron, kube):
    add_history(kube, 6)
    add_failure(kube, "failed")
    add_running(kube, "running", minutes=1)
    cron.look()
    Row.objects.update(is_learnt=None)
    cron.look()
    assert {step: usual.runs for step, usual in stored().items()} == {"": 6, "load": 6}


def test_a_step_is_timed_by_its_container_and_not_by_its_wait_for_a_node(cron, kube):
    add_running(kube, "run", minutes=60)
    done = {"terminated": {"exitCode": 0, "startedAt": f"{ago(minutes=5):%FT%TZ}", "finishedAt": f"{ago():%FT%TZ}"}}
    statuses = [status | {"state": done} for status in kube.get("Pod", "run-pod")["status"]["containerStatuses"]]
    kube.patch("Pod", "run-pod", {"status": {"phase": "Succeeded", "containerStatuses": statuses}}, "status")
    kube.finish("run", "Succeeded")
    cron.look()
    assert {step: round(usual.median / timedelta(minutes=1)) for step, usual in stored().items()} == {"": 60, "load": 5}


def test_storage_is_bounded_and_keeps_the_newest(cron, kube, monkeypatch):
    monkeypatch.setattr(learning, "MOST_RUNS", 5)
    monkeypatch.setattr(learning, "MOST_BASELINES", 4)
    for number in range(8):
        add_success(kube, f"etl-{number}", seconds=100 + number, minutes_ago=10 + number)
    for number in range(3):
        add_success(kube, f"other-{number}", minutes_ago=100 * (number + 1), source=f"other-{number}")
    cron.look()
    kept = sorted(usual.seconds for usual in Baseline.objects.durations_by("pk").values())
    assert kept == [(100, 101, 102, 103, 104)] * 2 + [(300,)] * 2


def test_a_purge_takes_the_names_of_steps_with_the_last_run_of_a_series(cron, kube):
    add_history(kube, 2)
    target = cron.look()
    mirror.mark_gone(target.cluster_id, Row.objects.values_list("uid", flat=True))
    erasure.purge(Row.objects.filter(name="earlier-0"), "ana", lambda _: None)
    assert stored().keys() == {"", "load"}
    erasure.purge(Row.objects.all(), "ana", lambda _: None)
    assert stored() == {}


def test_a_series_is_a_cron_a_template_or_the_shape_of_an_inline_spec():
    inline = series_of(parsed(source=""))
    assert series_of(parsed(source="", image="example.test/tool:2", memory="2Gi", parameters={"day": "1"})) == inline
    others = [
        parsed(source="", step="another"),
        parsed(source="", image="example.test/other:1"),
        parsed({"generateName": "nightly-"}, source=""),
        parsed({"namespace": "elsewhere"}, source=""),
        parsed(),
        parsed(cron="hourly"),
    ]
    assert len({inline, *map(series_of, others)}) == 7


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("run", "only"),
        ("run(2)", "only"),
        ('run[3].load(12:{"a":"b.c"})(1)', "load"),
        ("run.fan(0:x).inner[0].load", "fan.inner.load"),
        ("run[1].again[1].again[1].again[0].flip", "again.flip"),
    ],
)
def test_a_step_has_one_path_in_every_item_attempt_and_round(name, path):
    assert step_path(parsed(), Node(name=name, template_name="only")) == path
