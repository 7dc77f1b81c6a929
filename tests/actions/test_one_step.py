"""Restarting, skipping and failing a step, on a real API server: with kills, races and a policy."""

import json
from dataclasses import replace
from datetime import timedelta

import pytest

from reconciler import Actor, Door
from reconciler.actions import requests, runner
from reconciler.actions.choosing import Request
from reconciler.actions.takeover import settle_abandoned
from reconciler.argo import keys
from reconciler.models import Action, Incident
from reconciler.plans import timestamp
from tests.support.proxy import is_write
from tests.support.runs import add_running, ago, backdate, run_of
from tests.support.stand_in import standing_in

ANA = Actor("ana", Door.PAGE)
OLD_HOLD = json.dumps(
    {"action": "restart-step", "nodes": ["job-2"], "since": timestamp(ago(minutes=35)), "suspend": None}
)
ENDS_AS = {"restart-step": "Running", "skip-step": "Skipped", "fail-step": "Failed"}


class Killed(BaseException):
    pass


@pytest.fixture
def new_pods(kube, clock):
    clock.run_at(8)
    add_running(kube, "job", 30, host="node-a")
    with standing_in(kube, "job") as created:
        yield created


@pytest.fixture
def submit(target, kube, new_pods):
    target = replace(target, settings=replace(target.settings, verify_timeout=timedelta(minutes=2)))

    def queue(name="restart-step"):
        request = Request(ANA, (kube.namespace, "job"), "", name)
        return target, requests.submit(target, request, requests.preview(target, request).fingerprint), ANA

    return queue


def state_of(kube):
    """Its suspension, whether Refloat holds it, and its step's phase."""
    run = kube.get("Workflow", "job")
    is_held = keys.HOLD in run["metadata"].get("annotations", {})
    return run["spec"].get("suspend"), is_held, run["status"]["nodes"]["job-2"]["phase"]


def die_at(monkeypatch, target, number, is_sent):
    write, seen = target.cluster.write, []

    def dying(*arguments, **options):
        seen.append(arguments)
        if len(seen) != number or is_sent:
            write(*arguments, **options)
        if len(seen) == number:
            raise Killed

    monkeypatch.setattr(target.cluster, "write", dying)


@pytest.mark.parametrize(
    ("name", "number", "is_sent"),
    [("restart-step", number, True) for number in (1, 2, 3, 4)]
    + [("restart-step", 4, False), ("skip-step", 3, True), ("fail-step", 2, False)],
)
def test_killed_at_any_write_it_is_finished_by_the_next_process(
    submit, kube, new_pods, monkeypatch, name, number, is_sent
):
    target, action, _ = submit(name)
    die_at(monkeypatch, target, number, is_sent)
    with pytest.raises(Killed):
        runner.execute(target, action, ANA)
    Action.objects.update(claimed_until=ago(minutes=1))

    [resumed] = settle_abandoned(target, leaves_events=True, resumes={Door.UNATTENDED})

    assert resumed.ended.result(60)[0].outcome == "verified"
    assert state_of(kube)[:2] == (None, False)
    assert state_of(kube)[2] in (ENDS_AS[name], "Pending")
    assert len(new_pods) == (name == "restart-step")


def test_killed_before_its_first_write_arrives_it_says_that_nothing_was_done(submit, kube, monkeypatch):
    target, action, _ = submit()
    die_at(monkeypatch, target, 1, False)
    with pytest.raises(Killed):
        runner.execute(target, action, ANA)
    Action.objects.update(claimed_until=ago(minutes=1))

    [resumed] = settle_abandoned(target, leaves_events=True, resumes={Door.PAGE})

    [ended] = resumed.ended.result(60)
    assert (ended.outcome, state_of(kube)) == ("skipped", (None, False, "Running"))
    assert "the step was not touched" in ended.detail


def test_a_persons_suspension_is_kept(submit, kube, new_pods):
    kube.patch("Workflow", "job", {"spec": {"suspend": True}})
    [action] = runner.execute(*submit())
    assert (action.outcome, state_of(kube), new_pods) == ("verified", (True, False, "Pending"), [])


def test_a_pod_that_finishes_first_is_left_alone(submit, kube, proxy):
    queued = submit()
    proxy.after(is_write, lambda: kube.patch("Pod", "job-pod", {"status": {"phase": "Succeeded"}}, "status"))

    [action] = runner.execute(*queued)

    assert (action.outcome, "got further by itself first" in action.detail) == ("failed", True)
    assert state_of(kube) == (None, False, "Running")
    assert "deletionTimestamp" not in kube.get("Pod", "job-pod")["metadata"]


def test_a_pod_goes_back_to_argo_if_someone_resumes_the_run_or_it_may_not_be_deleted(submit, kube, proxy):
    def is_hiding(method, path):
        return method == "PATCH" and "/pods/" in path

    spoilers = [
        lambda: proxy.after(is_hiding, lambda: kube.patch("Workflow", "job", {"spec": {"suspend": None}})),
        lambda: proxy.answer(403, 1, when=lambda method, path: method == "DELETE"),
    ]
    for spoil in spoilers:
        queued = submit()
        spoil()
        [action] = runner.execute(*queued)

        labels = kube.get("Pod", "job-pod")["metadata"]["labels"]
        assert (action.outcome, state_of(kube)) == ("failed", (None, False, "Running"))
        assert (labels[keys.COMPLETED], keys.STOPPING in labels) == ("false", False)


def test_a_hold_that_no_process_knows_of_is_found_and_lifted(submit, kube, new_pods, monkeypatch, one_pass):
    target, action, _ = submit()
    die_at(monkeypatch, target, 3, True)
    with pytest.raises(Killed):
        runner.execute(target, action, ANA)
    Action.objects.all().delete()
    one_pass(target, 1)
    assert (Incident.objects.count(), state_of(kube)[:2]) == (0, (True, True))

    kube.patch("Workflow", "job", {"metadata": {"annotations": {keys.HOLD: OLD_HOLD}}})
    one_pass(target, 1)

    assert (Incident.objects.get().kind, Action.objects.get().outcome) == ("suspension-orphaned", "verified")
    assert state_of(kube) in ((None, False, "Pending"), (None, False, "Running"))


def test_a_run_is_not_called_stuck_in_the_moment_after_its_hold_is_lifted(target, kube, one_pass):
    run = run_of("job", "Running", ago(minutes=40))
    run["status"]["nodes"]["job-2"] |= {"phase": "Succeeded", "finishedAt": timestamp(ago(minutes=30))}
    run["spec"]["suspend"] = True
    run["metadata"]["annotations"] = {keys.HOLD: OLD_HOLD}
    kube.create(run)
    backdate(kube, "Workflow", "job", minutes=40)
    one_pass(target)
    request = Request(ANA, (kube.namespace, "job"), "", "lift-hold")

    [action] = runner.execute(target, requests.submit(target, request, None), ANA)

    assert (action.outcome, [incident.kind for incident in Incident.objects.all()]) == (
        "verified",
        ["suspension-orphaned"],
    )
