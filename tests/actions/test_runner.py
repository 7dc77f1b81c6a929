import json
from dataclasses import replace
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from console import cli
from reconciler.actions import requests
from reconciler.actions.choosing import Request
from reconciler.actions.runner import ATTEMPTS, execute
from reconciler.actions.takeover import settle_abandoned
from reconciler.actors import Actor, Door
from reconciler.argo.objects.keys import GC_FINALIZER, REPORTED
from reconciler.cluster import GoneError
from reconciler.errors import BusyError
from reconciler.models import Action, Incident, Workflow, decompress
from tests.support.proxy import is_write, lists

KILLED_STEP = "resource-step-deadline.v4.1.2"
HELD = "deleted-with-no-artifacts.v3.5.10"
ANA = Actor("ana", Door.PAGE)


@pytest.fixture
def agreed(target, kube):
    """Preview an action; the result submits it."""

    def previewed(name, action="repair", argument=""):
        request = Request(ANA, (kube.namespace, name), "", action, argument, "it hangs")
        shown = requests.preview(target, request)
        return lambda: requests.submit(target, replace(request, uid=shown.uid), shown.fingerprint)

    return previewed


def results(action):
    return [write["result"] for write in action.writes]


def test_it_stores_who_why_and_the_case_before_it_writes(target, kube, proxy, agreed, tmp_path, capsys):
    def look_at_the_record():
        seen.append(Action.objects.get())
        connection.close()

    seen, name = [], kube.load(HELD)
    proxy.before(is_write, look_at_the_record)
    (action,) = execute(target, agreed(name)(), ANA)
    (early,) = seen
    assert (early.actor, early.door, early.kubernetes_user, early.reason) == ("ana", "page", "admin", "it hangs")
    assert (results(early), results(action), action.outcome) == (["unknown"], ["applied"], "verified")
    assert (Incident.objects.get().state, Workflow.objects.live().count()) == ("repaired", 0)

    (tmp_path / "before.json").write_bytes(decompress(early.case_before))
    assert cli.main(["diagnose", str(tmp_path / "before.json"), "--complete", "-o", "json"]) == 1
    assert [each["kind"] for each in json.loads(capsys.readouterr().out)["findings"]] == [action.kind]


def test_it_does_not_take_an_accepted_write_for_success(target, kube, agreed):
    (action,) = execute(target, agreed(kube.load(KILLED_STEP))(), ANA)
    assert kube.list("WorkflowTaskResult")[0]["metadata"]["labels"][REPORTED] == "true"
    assert (results(action), action.outcome) == (["applied"], "unverified")
    assert "Is the controller running?" in action.detail


@pytest.mark.parametrize(
    ("changes", "expected", "outcome"),
    [(1, ["conflict", "applied"], "verified"), (ATTEMPTS, ["conflict"] * ATTEMPTS, "failed")],
)
def test_it_starts_over_after_a_conflict_a_few_times(target, kube, proxy, agreed, changes, expected, outcome):
    name = kube.load(HELD)
    for number in range(changes):
        proxy.before(is_write, lambda n=number: kube.patch("Workflow", name, {"metadata": {"labels": {"n": f"{n}"}}}))
    (action,) = execute(target, agreed(name)(), ANA)
    assert (results(action), action.outcome) == (expected, outcome)


def test_it_leaves_a_run_that_recovered_just_before_the_write(target, kube, proxy, agreed):
    def recover():
        kube.finish(name)
        kube.delete("WorkflowTaskResult", kube.list("WorkflowTaskResult")[0]["metadata"]["name"])

    name = kube.load(KILLED_STEP)
    proxy.before(is_write, recover)
    (action,) = execute(target, agreed(name)(), ANA)
    assert (results(action), action.outcome) == (["not found"], "skipped")


@pytest.mark.parametrize("moment", ["before the click", "in the queue", "just before the write"])
def test_it_leaves_a_namesake_alone(target, kube, proxy, agreed, moment):
    def resubmit():
        kube.delete("Workflow", "a")
        kube.add_workflow("a")

    kube.add_workflow("a")
    submit = agreed("a", "terminate")
    if moment == "before the click":
        resubmit()
        with pytest.raises(GoneError):
            submit()
    else:
        action = submit()
        resubmit() if moment == "in the queue" else proxy.before(is_write, resubmit)
        assert [each.outcome for each in execute(target, action, ANA)] == ["skipped"]
    assert kube.get("Workflow", "a")["spec"] == {}


def test_it_asks_again_when_the_cost_has_changed(target, kube, proxy, agreed):
    name = kube.load(HELD)
    submit = agreed(name)
    queued = submit()
    kube.patch(
        "Workflow", name, {"metadata": {"labels": {"workflows.argoproj.io/workflow-archiving-status": "Pending"}}}
    )
    with pytest.raises(requests.ChangedError) as refusal:
        submit()
    assert "archive" in refusal.value.preview.costs[0]
    (action,) = execute(target, queued, ANA)
    assert (action.outcome, "cost more" in action.detail, proxy.writes) == ("skipped", True, [])


def test_it_takes_no_costly_action_without_a_preview(target, kube):
    kube.add_workflow("a")
    with pytest.raises(requests.ChangedError):
        requests.submit(target, Request(ANA, (kube.namespace, "a"), "", "terminate"), fingerprint=None)
    assert not Action.objects.exists()


def test_it_checks_a_write_that_timed_out_and_does_not_send_it_again(target, kube, proxy, agreed, monkeypatch):
    def shorten_the_timeout():
        monkeypatch.setattr("reconciler.cluster.client.transport.READ_SECONDS", 1)

    action = agreed(kube.load(HELD))()
    proxy.before(lists("workflowartifactgctasks"), shorten_the_timeout)  # during the last read, so that none times out
    proxy.before(is_write, proxy.go_silent)
    patient = replace(target, settings=replace(target.settings, verify_timeout=timedelta(seconds=30)))
    execute(patient, action, ANA)
    assert (results(action), action.outcome, len(proxy.writes)) == (["unknown"], "verified", 1)


def test_it_fails_when_the_write_is_refused(target, kube, proxy, agreed):
    proxy.answer(403, 1, when=is_write)
    (action,) = execute(target, agreed(kube.load(HELD))(), ANA)
    assert (results(action), action.outcome, Incident.objects.get().state) == (["refused"], "failed", "open")


def test_it_lets_one_action_at_a_time_write_to_a_workflow(kube, agreed):
    submit = agreed(kube.load(HELD))
    submit()
    with pytest.raises(BusyError):
        submit()


def test_it_settles_only_an_expired_claim_and_its_old_holder_then_writes_nothing(target, kube, proxy, agreed):
    action = agreed(kube.load(HELD))()
    settle_abandoned(target, leaves_events=True)
    assert Action.objects.get().state == "queued"
    action.claimed_until = timezone.now() - timedelta(seconds=1)
    action.save()
    settle_abandoned(target, leaves_events=True)
    execute(target, action, ANA)
    assert (Action.objects.get().outcome, proxy.writes) == ("skipped", [])


@pytest.mark.parametrize("outcome", ["verified", "unverified"])
def test_it_settles_an_abandoned_write_by_reading(target, kube, proxy, agreed, outcome):
    kube.add_workflow("a")
    execute(target, agreed("a", "stop")(), ANA)
    Action.objects.update(state="writing", outcome="", ended_at=None, claimed_until=timezone.now())
    if outcome == "verified":
        kube.finish("a")
    settle_abandoned(target, leaves_events=True)
    assert (Action.objects.get().outcome, len(proxy.writes)) == (outcome, 1)


def test_it_closes_the_nodes_that_a_repair_leaves_open(target, kube, proxy, agreed):
    def once_written(method, path):
        return method == "GET" and bool(proxy.writes)

    name = kube.load("secure-template-edited.v4.1.2")
    proxy.before(once_written, lambda: kube.finish(name, "Error", nodes_too=False))
    first, second = execute(target, agreed(name)(), ANA)
    assert [(each.name, each.outcome) for each in (first, second)] == [
        ("let-it-fail", "verified"),
        ("close-nodes", "verified"),
    ]
    assert second.follows == first
    assert "Running" not in {node["phase"] for node in kube.get("Workflow", name)["status"]["nodes"].values()}


def test_it_removes_the_named_finalizer_and_no_other(target, kube, agreed):
    kube.add_workflow("a", finalizers=["example.com/hold", GC_FINALIZER])
    kube.finish("a")
    kube.delete("Workflow", "a")
    (action,) = execute(target, agreed("a", "remove-finalizer", "example.com/hold")(), ANA)
    assert (action.outcome, kube.get("Workflow", "a")["metadata"]["finalizers"]) == ("verified", [GC_FINALIZER])
