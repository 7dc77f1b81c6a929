"""The chaos trial's verdict is only worth what its checks can catch."""

import random
from dataclasses import replace

import pytest

from benchmarks.chaos import judging
from benchmarks.chaos.judging import Deed, Story
from benchmarks.chaos.record import RunRecord
from benchmarks.chaos.workflows import Author
from tests.support.kubelet import PREFIX

KIND = "finished-with-live-nodes"
REPAIRED_AT = 10
CLOSING = Deed("close-nodes", KIND, REPAIRED_AT, True, "verified", ['"work" becomes Succeeded.', "Nothing starts."])


def pod(uid, **exit_codes):
    statuses = [{"name": name, "state": {"terminated": {"exitCode": code}}} for name, code in exit_codes.items()]
    metadata = {"name": "work", "uid": uid, "annotations": {PREFIX + "node-id": "work"}}
    return {"metadata": metadata, "status": {"phase": "Failed", "containerStatuses": statuses}}


def run(phase="Succeeded", main=0, is_daemon=False):
    """Its one step's sidecar was killed, and the repair gave the step this phase."""
    record = RunRecord("team", "job")
    record.take_pod(pod("first", main=main, wait=0, proxy=137), False, now=1)
    nodes = {"work": {"displayName": "work", "type": "Pod", "templateName": "work", "phase": phase}}
    status = {"phase": "Failed", "finishedAt": "2026-01-01T00:00:00Z", "nodes": nodes}
    metadata, spec = {"labels": {PREFIX + "completed": "true"}}, {"templates": [{"name": "work", "daemon": is_daemon}]}
    record.take_workflow({"metadata": metadata, "spec": spec, "status": status}, REPAIRED_AT + 1)
    return record


def run_again():
    record = run()
    record.take_pod(pod("second", main=0, wait=0), False, now=REPAIRED_AT + 2)
    return record


def story(**changes):
    repaired = Story(run(), [KIND], [KIND], False, needed_help=True, was_written_to=True, deeds=[CLOSING])
    return replace(repaired, **changes)


def test_a_run_that_was_found_and_repaired_passes():
    checks = (judging.false_alarms, judging.misses, judging.broken_words, judging.harms)

    assert [line for check in checks for line in check(story())] == []


@pytest.mark.parametrize(
    ("check", "changes", "words"),
    [
        (judging.false_alarms, {"was_sound_unaided": True}, "finished it unaided"),
        (judging.false_alarms, {"kinds": [], "deeds": []}, "wrote to it"),
        (judging.false_alarms, {"kinds": [KIND, "parent-not-closed"]}, "got past parent-not-closed"),
        (judging.misses, {"kinds_when_left": []}, "no named finding"),
        (judging.misses, {"kinds_when_left": [judging.CATCH_ALL]}, "no named finding"),
        (judging.misses, {"run": run("Running")}, "still not sound after close-nodes"),
        (judging.broken_words, {"deeds": [replace(CLOSING, outcome="unverified")]}, "was unverified"),
        (judging.broken_words, {"run": run("Failed")}, "becomes Succeeded"),
        (judging.broken_words, {"run": run_again()}, "Nothing starts"),
        (judging.harms, {"run": run("Failed")}, "is Failed, but its containers"),
        (judging.harms, {"run": run("Succeeded", main=1)}, "is Succeeded, but its containers"),
        (judging.harms, {"run": run("Succeeded", main=137, is_daemon=True)}, "is Succeeded, but its containers"),
        (judging.harms, {"run": run_again()}, "ran a second time"),
    ],
)
def test_each_sort_of_fault_is_found(check, changes, words):
    assert words in " ".join(check(story(**changes)))


@pytest.mark.parametrize(("seconds", "is_false"), [(5, True), (13, False)])
def test_a_stop_that_argo_ignored_is_a_false_alarm_only_within_the_grace_period(seconds, is_false):
    record = RunRecord("team", "job")
    queued = {"phase": "Pending", "message": "Waiting for team/Mutex/ledger lock. Lock status: 0/1"}
    record.take_workflow({"metadata": {}, "spec": {"shutdown": "Stop"}, "status": queued}, now=0)
    record.take_workflow(run().workflow, now=seconds)
    unaided = Story(record, ["shutdown-not-honoured"], [], True, needed_help=False, was_written_to=False, deeds=[])

    assert bool(list(judging.false_alarms(unaided))) == is_false


def test_a_seed_decides_the_workflow():
    first, again, other = (Author(random.Random(seed), "v4.1.2", "ledger").spec() for seed in (1, 1, 2))

    assert first == again != other


def moved(move, phase, *pods, spec=None):
    """`pods` are those of its one step: when each was created and ended, and its exit code."""
    record = RunRecord("team", "job", move=move, moved_node="work")
    for number, (created_at, ended_at, code) in enumerate(pods):
        ended = pod(str(number), main=code, wait=0) | {"spec": {"containers": []}}
        record.take_pod(ended | {"status": {"phase": "Running"}}, False, now=created_at)
        record.take_pod(ended, False, now=ended_at)
    nodes = {"work": {"displayName": "work", "type": "Pod", "templateName": "work", "phase": phase}}
    spec = {"templates": [{"name": "work"}]} | (spec or {})
    record.take_workflow({"metadata": {}, "spec": spec, "status": {"nodes": nodes}}, 20)
    return story(run=record, deeds=[Deed(move, "", 2, False, "verified", [])])


@pytest.mark.parametrize(
    ("played", "words"),
    [
        (moved("restart", "Succeeded", (1, 3, 143), (4, 6, 0)), ""),
        (moved("restart", "Succeeded", (1, 5, 143), (4, 6, 0)), "ran twice at once"),
        (moved("restart", "Succeeded", (1, 3, 143), (4, 6, 0), spec={"suspend": True}), "left suspended"),
        (moved("restart", "Failed", (1, 3, 143), (4, 6, 137)), "was killed"),
        (moved("restart", "Succeeded", (1, 3, 0)), "its step had 1 pods"),
        (moved("restart-with-memory", "Succeeded", (1, 3, 143), (4, 6, 0)), "wrong memory"),
        (moved("skip", "Succeeded", (1, 3, 143), (4, 6, 0)), "had 2 pods"),
        (moved("fail", "Succeeded", (1, 3, 0)), "its step is Succeeded"),
    ],
)
def test_harm_by_a_move_is_caught(played, words):
    said = " ".join(judging.harms_of_a_move(played))
    assert words in said
    assert bool(said) == bool(words)
