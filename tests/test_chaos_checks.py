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
