"""A run of which nothing new can be said is left alone, and woken by whatever could change that."""

import threading
from dataclasses import replace
from datetime import timedelta

import pytest

from reconciler.argo import Kind
from reconciler.conf import Settings
from reconciler.models import Coverage, Incident, Workflow
from reconciler.reconcile.daemon import running
from reconciler.rules import diagnose
from reconciler.targets.policy_file import PolicyFile
from reconciler.targets.target import Target
from reconciler.watch import schedule, watcher
from tests.support import fleets, recordings, runs, until
from tests.support.cases import Scene
from tests.support.proxy import lists
from tests.support.shapes import fan_out

BAD_IMAGE = {"reason": "ImagePullBackOff", "message": "Back-off"}


@pytest.mark.parametrize("recording", recordings.names())
def test_no_diagnosis_changes_while_its_run_sleeps(recording):
    scene = Scene(recording)
    for case in scene.inventory().cases():
        for minutes in (0, 3, 12, 45, 200):
            now, looks = scene.captured_at + timedelta(minutes=minutes), schedule.NextLooks(None)
            looks.note(first := diagnose(case, now), now)
            looks.put_off(case, now)
            for moment in (now + timedelta(minutes=later) for later in range(1, 62, 2)):
                if looks.due(moment) != ([], []) or not looks.unsettled:
                    break
                assert schedule._outcome_of(diagnose(case, moment)) == schedule._outcome_of(first)
            assert not looks.unsettled or looks.due(now + timedelta(hours=1)) != ([], [])


@pytest.fixture
def asleep(monkeypatch):
    """`asleep(name)` waits until that run has gone to sleep for an hour."""
    for name in ("watch.lookups.LOOK_UP_SECONDS", "watch.waking._CHECK_SECONDS", "db.loops._TICK_SECONDS"):
        monkeypatch.setattr(f"reconciler.{name}", 0.4)
    monkeypatch.setattr(schedule, "_LOOK_AGAIN", timedelta(seconds=0.2))
    monkeypatch.setattr(schedule, "_horizons", lambda case, now: [now + timedelta(hours=1)])
    made = []
    monkeypatch.setattr(watcher, "NextLooks", lambda grace: made.append(schedule.NextLooks(grace)) or made[-1])

    def is_asleep(name):
        looks = dict(made[-1]._looks) if made else {}
        return any(key[1] == name and look.sleeps_on is not None for key, look in looks.items())

    return lambda name: until(lambda: is_asleep(name), f"{name} to sleep")


def why(name):
    return Workflow.objects.get(name=name).why["text"]


def test_a_waiter_wakes_when_its_lock_changes_hands(target, kube, asleep):
    fleets.add_run(kube, "waiter", waits_for="door", behind="first")
    for name in ("first", "second"):
        runs.add_running(kube, name, 1)

    def hold(name, holds):
        holding = [{"mutex": f"{kube.namespace}/Mutex/door", "holder": f"{kube.namespace}/{name}"}] * holds
        kube.patch("Workflow", name, {"status": {"synchronization": {"mutex": {"holding": holding}}}})

    hold("first", True)
    with running(target, 0):
        asleep("waiter")
        assert why("waiter").endswith("/first")
        hold("second", True)
        hold("first", False)
        until(lambda: why("waiter").endswith("/second"), "the waiter to name the new holder")


def test_a_run_wakes_when_its_node_is_lost(target, kube, asleep):
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": fleets.ago(hours=2)}
    node = {"metadata": {"name": kube.namespace}, "status": {"conditions": [ready]}}
    kube.plane.request("POST", "/api/v1/nodes", node)
    runs.add_running(kube, "pulling", 3000, BAD_IMAGE, host=kube.namespace)
    with running(target, 0):
        asleep("pulling")
        assert Workflow.objects.get().stuck_kind == "pod-cannot-start"
        silent = node | {"status": {"conditions": [ready | {"status": "Unknown"}]}}
        kube.plane.request("PUT", f"/api/v1/nodes/{kube.namespace}/status", silent)
        until(Incident.objects.filter(kind="node-lost").exists, "the lost node to be noticed")
    kube.plane.request("DELETE", f"/api/v1/nodes/{kube.namespace}")


def test_a_run_wakes_when_its_controller_dies_but_not_for_each_renewal(target, kube, asleep, monkeypatch):
    fleets.install(kube)
    kube.create({"kind": "Workflow", "metadata": {"name": "new"}, "spec": {}})
    runs.backdate(kube, "Workflow", "new", hours=3)
    judged = []
    monkeypatch.setattr(schedule, "diagnose", lambda *arguments: judged.append(1) or diagnose(*arguments))
    with running(target, 0):
        asleep("new")
        cause = Incident.objects.get().finding["cause"]
        counts = []
        for _ in range(6):
            kube.patch("Lease", "workflow-controller", {"spec": {"renewTime": fleets.ago()}})
            threading.Event().wait(0.6)
            counts.append(len(judged))
        assert counts[-1] == counts[-3]
        kube.patch("Lease", "workflow-controller", {"spec": {"renewTime": fleets.ago(hours=4)}})
        until(lambda: Incident.objects.open().exclude(finding__cause=cause).exists(), "another cause")
    assert "is down" in Incident.objects.open().get().finding["cause"]


def test_a_run_wakes_when_the_policy_sets_it_a_limit(target, kube, asleep, tmp_path):
    (tmp_path / "policy.toml").write_text('default = "repair"')
    settings = Settings(home=tmp_path)
    target = Target.register(target.cluster, settings, target.namespaces, policy=PolicyFile(settings))
    runs.add_running(kube, "long", 50)
    with running(target, 0):
        asleep("long")
        (tmp_path / "policy.toml").write_text('[[rule]]\nselector = "!unlimited"\nlimit = "10m"\n')
        assert until(Incident.objects.first, "an incident").kind == "deadline-missed"


def test_an_incident_that_another_process_closed_by_mistake_is_opened_again(target, kube, asleep, monkeypatch):
    monkeypatch.setattr(watcher, "_ORPHANS_SECONDS", 0.3)
    runs.add_running(kube, "pulling", 3000, BAD_IMAGE)
    with running(target, 0):
        asleep("pulling")
        Incident.objects.update(closed_at=runs.ago(minutes=1))
        Workflow.objects.update(stuck_kind="")
        Workflow.objects.touch()
        until(Incident.objects.open().exists, "the incident to open again")


def test_a_large_run_holds_up_no_other_and_the_mirror_is_not_ready_without_it(target, kube, proxy, monkeypatch):
    def slow(case, *rest):
        began.set()
        release.wait(60)
        return diagnose(case, *rest)

    began, release = threading.Event(), threading.Event()
    monkeypatch.setattr("reconciler.watch.cache.LARGE_NODES", 20)
    monkeypatch.setattr(watcher, "diagnose", slow)
    kube.create(fan_out("large", 30))
    with running(replace(target, grace=timedelta(days=9999)), 0):
        assert began.wait(30)
        for number in range(3):
            kube.patch("Workflow", "large", {"status": {"message": f"change {number}"}})
        kube.add_workflow("small")
        until(Workflow.objects.filter(name="small").exists, "the small run")
        assert not Workflow.objects.filter(name="large").exists()
        assert not Coverage.objects.get().is_live
        release.set()
        until(Workflow.objects.filter(name="large", message="change 2").exists, "the last change to the large run")
        until(lambda: Coverage.objects.get().is_live, "a live mirror")
        kube.delete("Workflow", "large")
        until(Workflow.objects.filter(name="large").exclude(gone_at=None).exists, "its deletion")
    assert sum(lists(Kind.WORKFLOW.plural)(*request) for request in proxy.requests) == 1
