"""A pass over a large cluster leaves out the pods of runs that are at rest, and finds the same."""

from datetime import timedelta
from urllib.parse import unquote_plus

import pytest

from reconciler.cluster import read_changed
from reconciler.models import Workflow
from reconciler.reconcile.passes import run_pass, runs_at_rest
from reconciler.rules import FindingRecord
from tests.support.kubelet import PREFIX
from tests.support.runs import add_success


@pytest.fixture
def short_pass(target, monkeypatch):
    monkeypatch.setattr("reconciler.cluster.changed.FEWEST_AT_REST", 1)
    monkeypatch.setattr("reconciler.cluster.second_look.SECONDS", 0)

    def run():
        stored = runs_at_rest(target.cluster)
        reading = read_changed(target.cluster, target.namespaces, target.settings, stored, lambda _: None)
        return run_pass(target, reading, 0, lambda _: None)

    return run


def add_pod(kube, workflow, name, phase="Succeeded", **metadata):
    labels = {PREFIX + "workflow": workflow, PREFIX + "completed": "true"}
    pod = {"spec": {"containers": [{"name": "main", "image": "tool"}]}, "status": {"phase": phase}}
    kube.create(pod | {"kind": "Pod", "metadata": {"name": name, "labels": labels} | metadata})


def add_resting(kube, name="old"):
    add_success(kube, name)
    add_pod(kube, name, f"{name}-pod")


def findings(done):
    found = ((each, (*each.matches, *each.warnings)) for each in done.diagnoses)
    return {each.case.workflow.name: list(map(FindingRecord.of, said)) for each, said in found if said}


def judged(done):
    return {diagnosis.case.workflow.name for diagnosis in done.diagnoses}


@pytest.mark.parametrize(
    "recording",
    [
        "resource-step-deadline.v4.1.2",
        "deleted-and-gc-pod-failed.v4.1.2",
        "failed-without-finished-at.v3.5.4",
        "stopped-before-exit-hook.v3.5.2",
        "pod-finalizer-after-workflow-deleted.v3.6.0",
        "secure-template-edited.v4.1.2",
        "holder-of-several-mutexes-finished.v3.6.0",
        "image-cannot-be-pulled.v4.1.2",
        "completed-label-on-running-injected.v4.1.2",
        "sidecar-ignores-signal.v4.1.2",
    ],
)
def test_it_finds_what_a_whole_reading_finds(target, kube, one_pass, short_pass, recording, clock):
    add_resting(kube)
    kube.load(recording, age=timedelta(hours=3))
    clock.stop_at(clock.now())
    whole = one_pass(target)
    short = short_pass()
    assert findings(short) == findings(whole) != {}
    assert "old" in judged(whole) - judged(short)
    assert Workflow.objects.get(name="old").gone_at is None


def test_it_asks_for_no_pod_of_a_run_at_rest(target, kube, proxy, one_pass, short_pass):
    add_resting(kube)
    one_pass(target)
    add_resting(kube, "newcomer")
    proxy.requests.clear()
    assert judged(short_pass()) == {"newcomer"}
    [selector] = [unquote_plus(path) for _, path in proxy.requests if " in (" in unquote_plus(path)]
    assert f"{PREFIX}workflow in (newcomer)" in selector
    assert len(Workflow.objects.get(name="newcomer").body.parsed_pods()) == 1


@pytest.mark.parametrize("change", ["label", "running pod", "held pod", "deletion"])
def test_a_run_is_at_rest_only_while_nothing_of_it_stirs(target, kube, one_pass, short_pass, change):
    for name in ("old", "other"):
        add_resting(kube, name)
    one_pass(target)
    {
        "label": lambda: kube.patch("Workflow", "old", {"metadata": {"labels": {"a": "b"}}}),
        "running pod": lambda: add_pod(kube, "old", "late", "Running"),
        "held pod": lambda: kube.patch("Pod", "old-pod", {"metadata": {"finalizers": ["example.test/keep"]}}),
        "deletion": lambda: kube.delete("Workflow", "old"),
    }[change]()
    if change == "deletion":
        kube.patch("Workflow", "other", {"metadata": {"labels": {"a": "b"}}})  # so the cache must have the deletion
    assert judged(short_pass()) == {"other" if change == "deletion" else "old"}
    assert bool(Workflow.objects.get(name="old").gone_at) == (change == "deletion")


def test_a_cache_that_lags_gets_a_whole_reading(target, kube, proxy, one_pass, short_pass):
    add_resting(kube)
    one_pass(target)
    proxy.answer(504, times=100, when=lambda method, path: "NotOlderThan" in path)
    assert judged(short_pass()) == {"old"}
