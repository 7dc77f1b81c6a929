"""A reading that is old, or a state that has no date, must open no false incident."""

import time
from dataclasses import replace
from datetime import timedelta

import pytest

from reconciler.argo import Owner
from reconciler.argo import Workflow as Manifest
from reconciler.cluster import read_all
from reconciler.models import Incident, Workflow
from reconciler.reconcile.daemon import running
from reconciler.reconcile.passes import run_pass
from reconciler.targets.policy_file import PolicyFile
from reconciler.targets.target import Target
from tests.support.kubelet import REPORTED
from tests.support.waiting import until

KILLED_STEP = "resource-step-deadline.v4.1.2"
STALLED = "task-group-left-running-injected.v3.5.10"


@pytest.fixture(autouse=True)
def _brisk(monkeypatch):
    monkeypatch.setattr("reconciler.cluster.second_look.SECONDS", 0)


def settle_every_result(kube):
    for result in kube.list("WorkflowTaskResult"):
        kube.patch("WorkflowTaskResult", result["metadata"]["name"], {"metadata": {"labels": {REPORTED: "true"}}})


def open_kinds():
    return [each.kind for each in Incident.objects.open()]


def test_a_slow_pass_does_not_reopen_what_a_newer_one_closed(target, kube, one_pass):
    kube.load(KILLED_STEP)
    one_pass(target)
    slow = read_all(target.cluster, target.namespaces, target.settings)
    settle_every_result(kube)
    one_pass(target)

    run_pass(target, slow, 0, lambda _: None)

    assert "task-result-incomplete" not in open_kinds()


def test_a_watcher_closes_what_a_slow_pass_opened_behind_its_back(target, kube, monkeypatch):
    monkeypatch.setattr("reconciler.watch.watcher._ORPHANS_SECONDS", 0.2)
    kube.load("healthy-run-nested-steps.v4.1.2")
    with running(target, 0):
        row = until(Workflow.objects.first, "the run")
        place = {"cluster_id": row.cluster_id, "namespace": row.namespace, "workflow": row}
        Incident.objects.create(**place, kind="node-lost", since=row.created_at, opened_at=row.created_at, finding={})
        Workflow.objects.update(stuck_kind="pod-vanished")

        until(lambda: not open_kinds(), "the incident to close")


def test_a_pass_that_follows_a_resume_gives_argo_until_the_next(target, kube, one_pass):
    name = kube.load(STALLED)
    kube.patch("Workflow", name, {"spec": {"suspend": True}})
    one_pass(target)
    kube.patch("Workflow", name, {"spec": {"suspend": None}})

    assert (one_pass(target).diagnoses[0].stuck, open_kinds()) == ((), [])
    one_pass(target)
    assert open_kinds() == ["parent-not-closed"]


def test_a_first_pass_looks_again_before_it_reports_a_standstill(target, kube, one_pass):
    name = kube.load(STALLED)
    reading = read_all(target.cluster, target.namespaces, target.settings)
    kube.finish(name, "Succeeded")

    run_pass(target, reading, 0, lambda _: None)

    assert not Incident.objects.exists()


def test_a_calm_run_is_judged_again_when_its_controllers_settings_change(target, kube, monkeypatch):
    monkeypatch.setattr("reconciler.watch.lookups.LOOK_UP_SECONDS", 0.5)
    monkeypatch.setattr("reconciler.watch.schedule._LOOK_AGAIN", timedelta(hours=1))
    kube.load("secure-template-edited-pod-still-running.v4.1.2")
    settings = ("ConfigMap", "workflow-controller-configmap")
    secure = kube.get(*settings)["data"]["workflowRestrictions"]
    kube.patch(*settings, {"data": {"workflowRestrictions": None}})
    with running(target, 0):
        assert until(Workflow.objects.first, "the run").warnings is None
        time.sleep(1.5)  # past the first comparison, which has nothing to compare with
        kube.patch(*settings, {"data": {"workflowRestrictions": secure}})

        until(lambda: Workflow.objects.get().warnings, "a warning")


def test_a_policys_selector_sees_the_labels_that_a_deleted_run_had(target, kube, one_pass, tmp_path):
    (tmp_path / "policy.toml").write_text('[[rule]]\nselector = "team=ml"\ngrace = "9h"\n')
    uid = kube.add_workflow("nightly", labels={"team": "ml"})
    one_pass(target)
    policy = PolicyFile(replace(target.settings, policy=tmp_path / "policy.toml"))
    by_policy = Target.register(target.cluster, target.settings, policy=policy).grace
    remains = Manifest.gone(kube.namespace, Owner(name="nightly", uid=uid))

    assert by_policy(remains, "pod-outlives-workflow") == timedelta(hours=9)


def test_a_rule_that_fails_closes_no_incident(target, kube, one_pass, monkeypatch):
    kube.load(KILLED_STEP)
    one_pass(target)
    monkeypatch.setattr("reconciler.rules.kinds.task_result_incomplete.open_reports", lambda case: 1 / 0)

    one_pass(target)

    assert "task-result-incomplete" in open_kinds()
