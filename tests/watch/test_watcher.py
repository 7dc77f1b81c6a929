import threading
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta

import pytest
from django.db import OperationalError
from django.utils import timezone

from reconciler.mirror import mirror
from reconciler.models import UNSTORED, Action, Coverage, Incident, Workflow
from reconciler.reconcile.daemon import running
from tests.support.kubelet import REPORTED
from tests.support.proxy import lists, watches
from tests.support.waiting import until

KILLED_STEP = "resource-step-deadline.v4.1.2"


@pytest.fixture(autouse=True)
def _brisk(monkeypatch):
    monkeypatch.setattr("reconciler.cluster.watching._LONGEST_PAUSE", 0.3)
    monkeypatch.setattr("reconciler.db.loops._TICK_SECONDS", 0.2)


def stored(**fields):
    return until(lambda: Workflow.objects.filter(**fields).first(), f"a record with {fields}")


def live_coverage():
    return until(lambda: next((each for each in Coverage.objects.all() if each.is_live), None), "a live mirror")


def test_it_follows_a_run_into_the_archive_and_its_namesake_after_it(target, kube):
    with running(target, 0):
        live_coverage()
        first = kube.add_workflow("a")
        kube.add_workflow("odd", {"nodes": "none"})
        stored(uid=first, phase="Running")
        kube.finish("a", "Succeeded")
        kube.delete("Workflow", "a")
        second = kube.add_workflow("a")
        archived = stored(uid=first, gone_at__isnull=False)
        assert (archived.phase, archived.left_unseen) == ("Succeeded", False)
        assert stored(uid=second).gone_at is None
        assert stored(name="odd").problem


def test_it_opens_an_incident_when_only_time_has_passed_and_clears_it(target, kube, one_pass):
    name = kube.load(KILLED_STEP)
    since = one_pass(target).diagnoses[0].stuck[0].since
    Workflow.objects.all().delete()
    before, grace = kube.versions(), timezone.now() - since + timedelta(seconds=3)
    with running(replace(target, grace=grace), 0):
        assert until(Incident.objects.first, "an incident").opened_at >= since + grace
        assert kube.versions() == before
        kube.finish(name)
        stored(stuck_kind="")
    assert Incident.objects.get(kind="task-result-incomplete").state == "cleared"


def test_it_keeps_the_ending_of_a_pod_that_it_saw_only_for_a_moment(target, kube):
    kube.add_workflow("a")
    with running(target, 0):
        row = stored(name="a")
        metadata = {"name": "a-1", "labels": {"workflows.argoproj.io/workflow": "a"}}
        kube.create({"kind": "Pod", "metadata": metadata, "spec": {"containers": [{"name": "main", "image": "a"}]}})
        kube.patch("Pod", "a-1", {"status": {"phase": "Failed", "reason": "Evicted"}}, "status")
        kube.delete("Pod", "a-1")
        until(lambda: any(pod.has_ended for pod in stored(pk=row.pk).body.parsed_pods()), "the pod's ending")
        kube.finish("a")
        assert [pod.reason for pod in stored(phase="Failed").body.parsed_pods()] == ["Evicted"]


def test_it_says_since_when_it_is_stale_and_catches_up_on_deletions(target, kube, proxy):
    kube.add_workflow("goes")
    kube.add_workflow("stays")
    with running(target, 0):
        live_coverage()
        proxy.refuse()
        stale = until(Coverage.objects.exclude(problem="").first, "the outage to be recorded")
        assert "Cannot reach" in stale.problem
        assert not stale.is_live
        kube.delete("Workflow", "goes")
        assert Workflow.objects.live().count() == 2
        proxy.resume()
        assert live_coverage().fresh_at > stale.fresh_at
        assert [(row.name, row.left_unseen) for row in Workflow.objects.exclude(gone_at=None)] == [("goes", True)]


def test_it_archives_a_run_that_it_stored_while_the_list_without_it_was_under_way(target, kube, proxy):
    def delete_and_store_once_more():
        kube.delete("Workflow", "a")
        Workflow.objects.update(stored_at=timezone.now())

    kube.add_workflow("a")
    with running(target, 0):
        stored(name="a")
        until(lambda: any(watches("workflows")(*each) for each in proxy.requests), "the watch")
        proxy.before(lists("workflows"), delete_and_store_once_more)
        proxy.answer(410, 1, when=watches("workflows"))
        proxy.cut()
        assert stored(gone_at__isnull=False).left_unseen


def test_it_waits_for_pods_that_are_slower_to_return_before_it_judges(target, kube, proxy, monkeypatch):
    monkeypatch.setattr("reconciler.cluster.client.transport._TRIES", 1)
    kube.load(KILLED_STEP)
    proxy.answer(503, 5, when=lists("pods"))
    with running(target, 0):
        assert until(Incident.objects.first, "an incident").finding["certainty"] == "confirmed"


def test_it_goes_on_without_pods_that_do_not_return(target, kube, proxy, monkeypatch):
    monkeypatch.setattr("reconciler.watch.view.PATIENCE_SECONDS", 0.1)
    kube.load(KILLED_STEP)
    proxy.answer(503, 1000, when=lists("pods"))
    with running(target, 0):
        assert "Pod" in live_coverage().gaps
        assert Incident.objects.get().finding["certainty"] == "likely"


def test_it_notices_a_change_in_a_template_and_in_the_controllers_settings(target, kube, monkeypatch):
    monkeypatch.setattr("reconciler.watch.lookups.LOOK_UP_SECONDS", 0.2)
    monkeypatch.setattr("reconciler.watch.schedule._LOOK_AGAIN", timedelta(seconds=0.5))
    kube.load("secure-template-edited.v4.1.2")
    with running(target, 0):
        stored(stuck_kind="template-changed-mid-run")
        before = Incident.objects.get().finding
        kube.delete("WorkflowTemplate", "weekly-report")
        until(lambda: Incident.objects.get().finding != before, "the finding to follow the template")
        kube.patch("ConfigMap", "workflow-controller-configmap", {"data": None})
        stored(stuck_kind="status-not-advancing")
    assert Incident.objects.get(kind="template-changed-mid-run").state == "cleared"


def test_it_stands_by_until_the_lease_is_handed_over(target, kube):
    with ExitStack() as first:
        first.enter_context(running(target, 0))
        holder = live_coverage().holder
        with running(target, 0):
            kube.add_workflow("before")
            stored(name="before")
            assert Coverage.objects.get().holder == holder
            first.close()
            kube.add_workflow("after")
            stored(name="after")
            assert Coverage.objects.get().holder not in ("", holder)
    assert not Coverage.objects.watched().exists()


def test_it_takes_over_from_a_holder_that_died(target, kube):
    ends = timezone.now() + timedelta(seconds=1)
    Coverage.objects.create(cluster_id=target.cluster_id, namespace=kube.namespace, holder="dead", held_until=ends)
    kube.add_workflow("a")
    with running(target, 0):
        assert stored(name="a").stored_at >= ends


def test_it_repairs_when_told_to(target, kube):
    name = kube.load("deleted-with-no-artifacts.v3.5.10")
    with running(target, 25):
        action = until(Action.objects.exclude(ended_at=None).first, "a repair")
    assert (action.outcome, action.door, kube.get("Workflow", name)) == ("verified", "unattended", None)
    assert Incident.objects.get().repaired_by == action


def test_the_time_that_a_run_was_suspended_does_not_count_against_it_as_it_resumes(target, kube, monkeypatch):
    monkeypatch.setattr("reconciler.watch.schedule._LOOK_AGAIN", timedelta(seconds=0.2))
    name = kube.load("task-group-left-running-injected.v3.5.10")
    kube.patch("Workflow", name, {"spec": {"suspend": True}})
    with running(replace(target, grace=timedelta()), 0):
        live_coverage()
        lifted = kube.patch("Workflow", name, {"spec": {"suspend": None}})
        stored(resource_version=lifted["metadata"]["resourceVersion"])
        assert not Incident.objects.exists()

        monkeypatch.setattr("reconciler.argo.analysis.standstill._USUAL_GAP", timedelta())
        for value in (True, None):
            kube.patch("Workflow", name, {"spec": {"suspend": value}})
        assert until(Incident.objects.first, "an incident").kind == "parent-not-closed"


def test_a_run_whose_step_has_just_reported_is_given_time_to_move(target, kube):
    name = kube.load("resource-step-deadline.v3.5.10")
    workflow = kube.get("Workflow", name)
    with running(target, 0):
        assert until(Incident.objects.first, "an incident").kind == "task-result-incomplete"
        for result in kube.list("WorkflowTaskResult"):
            done = {"metadata": {"labels": {REPORTED: "true"}}}
            kube.patch("WorkflowTaskResult", result["metadata"]["name"], done)
        until(lambda: Incident.objects.first().closed_at, "the incident to close")
        taken_in = dict.fromkeys(workflow["status"]["taskResultsCompletionStatus"], True)
        latest = kube.patch("Workflow", name, {"status": {"taskResultsCompletionStatus": taken_in}})
        stored(resource_version=latest["metadata"]["resourceVersion"])

    assert Incident.objects.count() == 1


def test_a_run_that_was_well_is_found_stuck_by_time_alone(target, kube, monkeypatch):
    monkeypatch.setattr("reconciler.watch.schedule._LOOK_AGAIN", timedelta(seconds=0.2))
    monkeypatch.setattr("reconciler.argo.analysis.standstill._USUAL_GAP", timedelta(seconds=2))
    name = kube.load("task-group-left-running-injected.v3.5.10")
    kube.patch("Workflow", name, {"spec": {"suspend": True}})
    with running(replace(target, grace=timedelta()), 0):
        live_coverage()
        kube.patch("Workflow", name, {"spec": {"suspend": None}})
        assert until(Incident.objects.first, "an incident").kind == "parent-not-closed"


def test_it_keeps_its_lease_through_a_slow_look_up(target, kube, monkeypatch):
    def slow_refresh(*_):
        began.set()
        release.wait(60)

    began, release = threading.Event(), threading.Event()
    monkeypatch.setattr("reconciler.watch.watcher.RENEW_SECONDS", 0.1)
    monkeypatch.setattr("reconciler.watch.lookups.LookUps.refresh", slow_refresh)
    kube.add_workflow("a")
    with running(target, 0):
        assert began.wait(30)
        held_until = Coverage.objects.get().held_until + timedelta(seconds=1)
        until(lambda: Coverage.objects.get().held_until > held_until, "a renewed lease", seconds=10)
        release.set()


def test_a_run_that_comes_and_goes_while_the_database_is_locked_is_archived(target, kube, proxy, monkeypatch):
    def record(*arguments):
        if is_locked.is_set():
            failures.append(arguments)
            raise OperationalError("database is locked")
        really_record(*arguments)

    really_record, is_locked, failures = mirror.record, threading.Event(), []
    monkeypatch.setattr(mirror, "record", record)
    monkeypatch.setattr("reconciler.watch.watcher.MOST_QUEUED", 2)
    with running(target, 0):
        live_coverage()
        is_locked.set()
        brief = kube.add_workflow("brief")
        kube.add_workflow("stays")
        until(lambda: failures, "a failed round")
        kube.finish("brief", "Succeeded")
        kube.delete("Workflow", "brief")
        until(lambda: len(failures) > 1, "another failed round")
        is_locked.clear()
        assert stored(uid=brief, gone_at__isnull=False).phase == "Succeeded"
        assert stored(name="stays").gone_at is None


def test_a_run_that_cannot_be_stored_holds_up_no_other_and_is_reported(target, kube, monkeypatch):
    def record(cluster_id, diagnoses, *rest):
        if any(diagnosis.case.workflow.name == "poison" for diagnosis in diagnoses):
            raise ValueError("it cannot be stored")
        really_record(cluster_id, diagnoses, *rest)

    really_record = mirror.record
    monkeypatch.setattr(mirror, "record", record)
    for name in ("a", "poison", "z"):
        kube.add_workflow(name)
    with running(target, 0):
        assert "1 workflow could not be stored" in live_coverage().gaps[UNSTORED]
        assert sorted(Workflow.objects.values_list("name", flat=True)) == ["a", "z"]
