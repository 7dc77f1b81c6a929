"""Retry, resubmit and the repair of a copy, through the executor."""

import json

import pytest
from django.utils import timezone

from reconciler.actions import requests
from reconciler.actions.choosing import Request, choose
from reconciler.actions.definition import NotOfferedError, NotStuckError
from reconciler.actions.runner import ATTEMPTS, execute
from reconciler.actors import Actor, Door
from reconciler.cluster import ConflictError, GoneError, UnreachableError
from reconciler.mirror import copies
from reconciler.models import Workflow, decompress
from tests.support.proxy import is_write

DIAMOND = "healthy-run-diamond-with-failure.v4.1.2"
STOPPED = "stopped-before-exit-hook.v3.5.2"
ANA = Actor("ana", Door.PAGE)


@pytest.fixture
def agreed(target, kube):
    """Preview an action; the result runs it."""

    def previewed(name, action):
        request = Request(ANA, (kube.namespace, name), "", action)
        queued = requests.submit(target, request, requests.preview(target, request).fingerprint)
        return lambda: execute(target, queued, ANA)[0]

    return previewed


@pytest.fixture
def archived(target, kube, one_pass):
    def load(recording, leaves=()):
        name = kube.load(recording)
        one_pass(target)
        for kind in {"Workflow", "Pod", "WorkflowTaskResult"}.difference(leaves):
            for each in kube.list(kind):
                kube.delete(kind, each["metadata"]["name"])
        one_pass(target)
        return name

    return load


def results(action):
    return [write["result"] for write in action.writes]


def test_a_retry_deletes_only_the_failed_pod_and_waits_for_the_controller(kube, agreed):
    name = kube.load(DIAMOND)
    worked = [pod for pod in kube.list("Pod") if pod["status"]["phase"] == "Succeeded"]
    action = agreed(name, "retry")()
    assert (results(action), action.outcome) == (["checked", "applied", "applied"], "unverified")
    assert kube.list("Pod") == worked
    assert "phase" not in kube.get("Workflow", name)["status"]


def test_a_retry_that_meets_conflicts_loses_no_pod(kube, proxy, agreed):
    name = kube.load(DIAMOND)
    pods = kube.list("Pod")
    for number in range(ATTEMPTS):
        proxy.before(is_write, lambda n=number: kube.patch("Workflow", name, {"metadata": {"labels": {"n": f"{n}"}}}))
    action = agreed(name, "retry")()
    assert (results(action), action.outcome, kube.list("Pod")) == (["conflict"] * ATTEMPTS, "failed", pods)


def test_a_conflict_after_the_pods_have_gone_is_seen_through(kube, proxy, agreed):
    name = kube.load(DIAMOND)
    proxy.before(lambda method, _: method == "DELETE", lambda: kube.patch("Workflow", name, {"spec": {"priority": 1}}))
    assert results(agreed(name, "retry")()) == ["checked", "applied", "conflict", "applied"]
    assert "phase" not in kube.get("Workflow", name)["status"]


def test_a_run_deleted_after_the_preview_is_not_brought_back(kube, agreed):
    run = agreed(name := kube.load(DIAMOND), "retry")
    kube.delete("Workflow", name)
    assert (run().outcome, kube.list("Workflow")) == ("skipped", [])


def test_a_create_whose_answer_was_lost_is_found_and_not_sent_again(target, kube, proxy, agreed, monkeypatch):
    def lose_the_answer(write, plan, confirm):
        send(write, plan, confirm)
        kube.patch("Workflow", write.name, {"status": {"phase": "Running"}})
        raise UnreachableError("The connection broke.")

    send, name = target.cluster.write, kube.load(DIAMOND)
    monkeypatch.setattr(target.cluster, "write", lose_the_answer)
    action = agreed(name, "resubmit")()
    assert (results(action), action.outcome, len(proxy.writes)) == (["unknown"], "verified", 1)
    assert (action.workflow.name, Workflow.objects.get(uid=action.goal["uid"]).phase) == (name, "Running")


def test_a_create_that_never_arrived_is_not_taken_for_a_namesake(kube, proxy, agreed, archived, target, monkeypatch):
    def someone_else_is_quicker(write, _plan):
        kube.add_workflow(write.name)
        raise UnreachableError("The connection broke.")

    monkeypatch.setattr(target.cluster, "write", someone_else_is_quicker)
    action = agreed(archived(DIAMOND), "retry")()
    assert (action.outcome, action.goal["uid"]) == ("unverified", "")


def test_repairing_a_copy_keeps_the_original_and_leaves_the_cluster_alone(proxy, agreed, archived):
    name = archived(STOPPED)
    original = json.loads(Workflow.objects.get().body.parsed().raw)
    action, row = agreed(name, "repair")(), Workflow.objects.get()
    assert (action.name, action.outcome, proxy.writes) == ("close-nodes", "verified", [])
    assert (row.body.parsed().live_nodes, row.archived_kind, bool(row.amended_at)) == ((), "", True)
    assert json.loads(decompress(action.case_before))["items"][1]["status"] == original["status"]
    with pytest.raises(NotStuckError, match="needs no repair"):
        agreed(name, "repair")


def test_a_copy_that_changed_meanwhile_is_not_overwritten(target, kube, archived):
    choice = choose(
        target.cluster,
        target.settings,
        None,
        target.timings,
        Request(ANA, (kube.namespace, archived(STOPPED)), "", "repair"),
    )
    row, (write,) = Workflow.objects.get(), choice.offer.plan.writes
    copies.apply(row, write, target.settings)
    with pytest.raises(ConflictError):
        copies.apply(row, write, target.settings)


def test_an_archived_retry_needs_its_name_to_be_free(target, kube, agreed, archived):
    name = archived(DIAMOND, leaves=["Pod"])
    with pytest.raises(NotOfferedError, match=r"kubectl -n \S+ delete pods"):
        agreed(name, "retry")
    kube.add_workflow(name)
    with pytest.raises(NotOfferedError, match="Another run in the cluster has its name"):
        requests.preview(target, Request(ANA, (kube.namespace, name), Workflow.objects.get().uid, "retry"))


def test_a_copy_allows_no_control_and_an_erased_one_nothing(agreed, archived):
    name = archived(DIAMOND)
    with pytest.raises(NotOfferedError, match="has left the cluster"):
        agreed(name, "delete")
    Workflow.objects.update(erased_at=timezone.now())
    with pytest.raises(GoneError, match="erased"):
        agreed(name, "resubmit")


def test_an_imported_run_that_is_still_in_the_cluster_is_retried_there(target, kube, one_pass, agreed):
    name = kube.load(DIAMOND)
    one_pass(target)
    Workflow.objects.update(is_imported=True, gone_at=timezone.now())
    assert agreed(name, "retry")().writes[-1]["method"] == "merge-patch"
    assert Workflow.objects.live().count() == 1
