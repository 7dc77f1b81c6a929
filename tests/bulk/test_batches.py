import threading
from dataclasses import replace
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from reconciler.actors import Actor, Door
from reconciler.bulk import batches, dispatch
from reconciler.cli import bulk
from reconciler.cluster.client.kube import KubeCluster
from reconciler.errors import RefloatError
from reconciler.models import Action, Batch, Workflow
from reconciler.utils.background import in_background
from tests.support import until
from tests.support.proxy import is_write

ANA = Actor("ana", Door.PAGE)


@pytest.fixture
def previewed(target, kube, one_pass):
    def preview(action, names=(), target=target):
        for name in names:
            kube.add_workflow(str(name))
        one_pass(target)
        return batches.preview(target, ANA, Workflow.objects.all(), action)

    return preview


def run(target, batch):
    assert batches.confirm(target, batch, ANA, batch.size, "tidy up")
    dispatch.start(target, batch, ANA).result(60)
    batch.refresh_from_db()
    return {item.workflow.name: item.outcome for item in batch.items.for_display()}


def tally(batch):
    return {outcome: number for outcome, number in batch.counts().items() if number}


def test_it_acts_on_the_runs_that_were_previewed_at_the_cost_that_was_shown(target, kube, previewed):
    kube.add_workflow("retried", {"phase": "Failed"}, labels={"workflows.argoproj.io/completed": "true"})
    batch = previewed("delete", ["same", "replaced"])
    kube.add_workflow("newcomer")
    kube.delete("Workflow", "replaced")
    kube.add_workflow("replaced")
    kube.patch("Workflow", "retried", {"metadata": {"labels": None}, "status": {"phase": "Running"}})

    assert run(target, batch) == {"same": "verified", "replaced": "skipped", "retried": "skipped"}
    assert [each["metadata"]["name"] for each in kube.list("Workflow")] == ["newcomer", "replaced", "retried"]
    assert {(each.batch_id, each.actor, each.reason) for each in Action.objects.all()} == {(batch.pk, "ana", "tidy up")}
    assert batch.state == "finished"


def test_it_repairs_each_with_its_own_remedy_and_says_why_the_rest_are_left_out(target, kube, previewed):
    stuck = [kube.load("stopped-before-exit-hook.v3.5.2"), kube.another().load("deleted-with-no-artifacts.v3.5.10")]
    target = replace(target, namespaces=[""])
    batch = previewed("repair", "ab", target)
    summary = batches.summary_of(batch)

    assert (batch.size, batch.has_cost, len(summary.plans)) == (2, False, 2)
    assert [(each.text, len(each.workflows)) for each in summary.left_out] == [
        ("It is not stuck, so there is nothing to repair.", 2)
    ]
    assert run(target, batch) == dict.fromkeys(stuck, "verified") | dict.fromkeys("ab", "left-out")


def test_nothing_follows_a_delete(target, kube, previewed):
    name = kube.load("stopped-before-exit-hook.v3.5.2")
    kube.patch("Workflow", name, {"metadata": {"finalizers": ["workflows.argoproj.io/artifact-gc"]}})

    assert run(target, previewed("delete")) == {name: "verified"}
    assert "still being deleted" in Action.objects.get().detail
    assert kube.get("Workflow", name)["metadata"]["finalizers"]


def test_a_preview_asks_no_more_of_the_cluster_for_many_than_for_one(target, proxy, previewed):
    def requests_for(names):
        previewed("stop", names)
        proxy.requests.clear()
        batches.preview(target, ANA, Workflow.objects.all(), "stop")
        return list(proxy.requests)

    assert requests_for(["a"]) == requests_for(range(30))
    assert proxy.writes == []


def test_it_leaves_out_what_it_has_no_right_to(target, kube, previewed, monkeypatch):
    group = {"apiGroups": ["", "argoproj.io"], "resources": ["*"]}
    rules = [group | {"verbs": ["get", "list"]}, group | {"verbs": ["patch"], "resourceNames": ["b"]}]
    monkeypatch.setenv("KUBECONFIG", str(kube.kubeconfig_for(rules)))
    summary = batches.summary_of(previewed("stop", "abc", replace(target, cluster=KubeCluster(None, target.settings))))

    assert summary.plans[0].workflows == [f"{kube.namespace}/b"]
    assert "forbidden to patch workflows" in summary.left_out[0].text


def test_it_is_confirmed_once_by_its_maker_with_the_count_and_in_time(target, previewed):
    batch = previewed("stop", "ab")
    twin, old = Batch.objects.get(), previewed("stop")
    old.created_at -= timedelta(hours=1)
    for refused, actor, count in [
        (batch, ANA, None),
        (batch, ANA, 3),
        (batch, replace(ANA, name="bo"), 2),
        (batch, replace(ANA, is_read_only=True), 2),
        (old, ANA, 2),
    ]:
        with pytest.raises(RefloatError):
            batches.confirm(target, refused, actor, count)
    assert [batches.confirm(target, each, ANA, 2) for each in (batch, twin)] == [True, False]


def test_it_writes_a_few_at_a_time_and_a_cancel_sees_only_those_through(target, proxy, previewed):
    batch, release, few = previewed("suspend", range(10)), threading.Event(), dispatch.WRITING_AT_ONCE
    for _ in range(few):
        proxy.before(is_write, lambda: release.wait(60))
    batches.confirm(target, batch, ANA, None)
    ended = dispatch.start(target, batch, ANA)
    until(lambda: len(proxy.writes) == few, "the first writes")
    batches.cancel(batch, ANA)
    release.set()

    ended.result(60)
    assert (tally(batch), len(proxy.writes)) == ({"verified": few, "not-run": 10 - few}, few)
    assert Batch.objects.get().state == "cancelled"


@pytest.mark.skipif(connection.vendor != "postgresql", reason="a query to SQLite cannot be left half sent")
def test_ctrl_c_in_the_middle_of_a_query_still_cancels(target, previewed, monkeypatch):
    def interrupted_wait(*_):
        connection.connection.pgconn.send_query(b"SELECT 1")
        raise KeyboardInterrupt

    monkeypatch.setattr(bulk, "wait", interrupted_wait)
    batch = previewed("suspend", range(2))
    batches.confirm(target, batch, ANA, None)

    assert bulk._follow(batch, ANA, in_background(lambda: None))
    assert tally(batch) == {"not-run": 2}


def test_it_does_not_wait_for_one_verification_before_the_next_write(target, kube, previewed):
    patient = replace(target, settings=replace(target.settings, verify_timeout=timedelta(minutes=2)))
    batch = previewed("terminate", range(8))
    batches.confirm(patient, batch, ANA, 8)
    ended = dispatch.start(patient, batch, ANA)
    until(lambda: Action.objects.filter(state="verifying").count() == 8, "all to be written")
    for name in range(8):
        kube.finish(str(name))

    ended.result(60)
    assert tally(batch) == {"verified": 8}


@pytest.mark.parametrize("noticed_by", ["another process", "its own, on waking"])
def test_a_batch_whose_claim_ran_out_ends_and_writes_no_more(target, proxy, previewed, noticed_by):
    batch = previewed("suspend", "ab")
    batches.confirm(target, batch, ANA, None)
    batches.end_abandoned()
    assert tally(batch) == {"waiting": 2}
    Batch.objects.update(claimed_until=timezone.now())
    if noticed_by == "another process":
        batches.end_abandoned()
    else:
        dispatch.start(target, batch, ANA).result(60)

    assert (Batch.objects.get().state, tally(batch), proxy.writes) == ("interrupted", {"not-run": 2}, [])
