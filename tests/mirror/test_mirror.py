from dataclasses import replace
from datetime import timedelta

import pytest

from reconciler.cluster import ClusterError, read_all
from reconciler.models import Coverage, Incident, Revision, Workflow
from reconciler.reconcile.passes import run_pass
from tests.support.proxy import lists

KILLED_STEP = "resource-step-deadline.v4.1.2"


def live():
    return sorted(Workflow.objects.live().values_list("name", flat=True))


def test_it_archives_a_deleted_run_and_clears_its_incident(target, kube, one_pass):
    name = kube.load(KILLED_STEP)
    one_pass(target)
    assert (Workflow.objects.get().stuck_kind, Incident.objects.get().state) == ("task-result-incomplete", "open")
    kube.delete("Workflow", name)
    one_pass(target)
    row = Workflow.objects.get()
    assert (live(), row.left_unseen, row.stuck_kind, row.body.parsed().name) == ([], True, "", name)
    assert Incident.objects.get().state == "cleared"


def test_it_changes_nothing_when_nothing_has_changed(target, kube, one_pass):
    kube.load(KILLED_STEP)
    one_pass(target)
    revision = Revision.current()
    one_pass(target)
    assert (Revision.current(), Incident.objects.count()) == (revision, 1)


@pytest.mark.parametrize("status", [403, 404, 500])
def test_it_archives_nothing_after_a_failed_list(target, kube, proxy, one_pass, status):
    kube.add_workflow("a")
    one_pass(target)
    proxy.answer(status, 10, when=lists("workflows"))
    with pytest.raises(ClusterError):
        one_pass(target)
    assert live() == ["a"]


def test_it_archives_nothing_outside_the_namespaces_that_it_listed(target, kube, one_pass):
    other = kube.another()
    kube.add_workflow("here")
    other.add_workflow("there")
    one_pass(replace(target, namespaces=[kube.namespace, other.namespace]))
    kube.delete("Workflow", "here")
    one_pass(target)
    assert live() == ["there"]


def test_it_keeps_a_namesake_as_another_record(target, kube, one_pass):
    first = kube.add_workflow("a")
    one_pass(target)
    kube.delete("Workflow", "a")
    second = kube.add_workflow("a")
    one_pass(target)
    assert {row.uid: row.gone_at is None for row in Workflow.objects.all()} == {first: False, second: True}


def test_it_is_not_set_back_by_a_slower_pass(target, kube, one_pass):
    kube.add_workflow("finishes")
    kube.add_workflow("goes")
    one_pass(target)
    slow = read_all(target.cluster, target.namespaces, target.settings)
    kube.finish("finishes")
    kube.delete("Workflow", "goes")
    kube.add_workflow("comes")
    one_pass(target)
    run_pass(target, slow, 0, lambda _: None)
    assert live() == ["comes", "finishes"]
    assert Workflow.objects.get(name="finishes").phase == "Failed"


@pytest.mark.parametrize("status", [{"nodes": "none"}, {"compressedNodes": "!"}, {"startedAt": "yesterday"}])
def test_it_loses_only_the_object_that_it_cannot_read(target, kube, one_pass, status):
    kube.add_workflow("odd", status)
    name = kube.load(KILLED_STEP)
    one_pass(target)
    assert Workflow.objects.exclude(problem="").get().name == "odd"
    assert Incident.objects.open().get().workflow.name == name


def test_it_keeps_a_pods_ending_after_the_pod(target, kube, one_pass):
    name = kube.load(KILLED_STEP)
    one_pass(target)
    kube.delete("Pod", kube.list("Pod")[0]["metadata"]["name"])
    kube.finish(name)
    one_pass(target)
    row = Workflow.objects.get()
    assert (row.phase, [pod.reason for pod in row.body.parsed_pods()]) == ("Failed", ["DeadlineExceeded"])


def test_it_keeps_an_incident_open_while_it_sees_less(target, kube, proxy, one_pass):
    kube.load(KILLED_STEP)
    one_pass(target)
    proxy.answer(403, 1, when=lists("pods"))
    one_pass(target)
    incident = Incident.objects.get()
    assert (incident.state, incident.finding["certainty"]) == ("open", "likely")
    assert list(Coverage.objects.get().gaps) == ["Pod"]


def test_it_opens_an_incident_by_grace_but_does_not_close_one_by_it(target, kube, one_pass):
    kube.load(KILLED_STEP)
    patient = replace(target, grace=timedelta(days=1))
    one_pass(patient)
    assert (Incident.objects.count(), len(Workflow.objects.get().warnings)) == (0, 1)
    one_pass(target)
    one_pass(patient)
    assert Incident.objects.get().state == "open"
