from datetime import UTC, datetime, timedelta

import msgspec

from console.graph import timeline
from console.graph.tree import build_tree
from reconciler.argo import Container, Meta, Pod, Workflow
from tests.support import recordings
from tests.support.shapes import dag, fan_out, node_id

DIAMOND = {"a": ["slow", "quick"], "slow": ["z"], "quick": ["z"], "z": []}
SPANS = {"a": (0, 10), "slow": (10, 50), "quick": (10, 20), "z": (50, 60)}


def at(seconds):
    return None if seconds is None else datetime(2026, 1, 5, 10, tzinfo=UTC) + timedelta(seconds=seconds)


def bars_of(document, spans=None, pods=None):
    for task, (start, end) in (spans or {}).items():
        document["status"]["nodes"][node_id("run", task)] |= {"startedAt": at(start), "finishedAt": at(end)}
    tree = build_tree(Workflow.parse(msgspec.json.encode(document)))
    found = timeline.timeline_of(tree, {node_id("run", task): pod for task, pod in (pods or {}).items()})
    return {bar.item.label: bar for bar in found.bars}


def pod(phase, state, started=None, finished=None):
    return Pod(
        Meta(), phase, containers=(Container("main", state=state, started_at=at(started), finished_at=at(finished)),)
    )


def critical(bars):
    return {name for name, bar in bars.items() if bar.is_critical}


def test_it_takes_the_branch_that_ended_last_for_the_critical_path():
    assert critical(bars_of(dag("run", DIAMOND), SPANS)) == {"a", "slow", "z"}


def test_it_takes_a_step_that_still_runs_for_the_critical_path():
    document = dag("run", {"a": ["slow", "quick"], "slow": [], "quick": []}, {"quick": "Running"})
    assert critical(bars_of(document, {"a": (0, 10), "slow": (10, 50), "quick": (10, None)})) == {"a", "quick"}


def test_it_follows_the_critical_path_through_nesting_and_retries():
    document = next(each for each in recordings.load("healthy-run-nested-steps.v4.1.2") if each["kind"] == "Workflow")
    path = critical(bars_of(document))
    assert {"prepare", "total", "send(0)", "send(1)", "onExit"} < path
    assert sum(name.startswith("price") for name in path) == 1


def test_it_splits_waiting_from_running_where_the_pod_was_seen():
    bars = bars_of(dag("run", DIAMOND), SPANS, {"slow": pod("Succeeded", "terminated", 42, 50)})
    assert (bars["slow"].waited, bars["slow"].ran, bars["slow"].is_split) == (32, 8, True)
    assert not bars["quick"].is_split


def test_it_shows_a_pod_that_has_not_started_as_still_waiting():
    bar = bars_of(dag("run", {"a": []}, {"a": "Pending"}), pods={"a": pod("Pending", "waiting")})["a"]
    assert (bar.runs, bar.ends, bar.waited) == (None, None, None)


def test_it_ends_a_step_that_never_reported_when_its_pod_did():
    bars = bars_of(dag("run", {"a": []}, {"a": "Running"}), pods={"a": pod("Failed", "terminated", 2, 9)})
    assert bars["a"].ran == 7


def test_failures_the_critical_path_and_the_longest_come_first():
    spans = {"shard-3": (0, 1), "shard-8": (0, 45), "shard-9": (0, 50), "join": (50, 55)}
    bars = bars_of(fan_out("run", 30, {"shard-3": "Failed"}), spans)
    assert list(bars)[:5] == ["shard-3", "shard-9", "split", "join", "shard-8"]
