from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from reconciler.automation.repairs import repair_due
from reconciler.automation.supervision import announce_repairs
from reconciler.models import Action, Incident
from tests.support.proxy import lists

KILLED_STEP = "resource-step-deadline.v4.1.2"
HELD = "deleted-with-no-artifacts.v3.5.10"


@pytest.mark.parametrize(
    "recording",
    ["deleted-and-gc-pod-failed.v4.1.2", "harm-secure-skips-exit-handler.v4.1.2", "harm-deleted-run-wakes-up.v4.1.2"],
)
def test_it_never_runs_a_remedy_that_needs_confirming(target, kube, proxy, one_pass, recording):
    kube.load(recording)
    (diagnosis,) = one_pass(target, 25).diagnoses
    assert diagnosis.stuck
    assert (Action.objects.count(), proxy.writes) == (0, [])


def test_it_leaves_a_remedy_that_has_stopped_being_safe_since_it_was_stored(target, kube, proxy, one_pass):
    kube.load(KILLED_STEP)
    one_pass(target)
    announce_repairs(target, is_daemon=True)
    proxy.answer(403, 1, when=lists("pods"))
    assert repair_due(target, 25).attempted == 1
    assert (Action.objects.count(), proxy.writes) == (0, [])


def test_it_repairs_the_oldest_first(target, kube, one_pass):
    other = kube.another()
    kube.load(HELD)
    other.load(HELD, age=timedelta(hours=1))
    done = one_pass(replace(target, namespaces=[kube.namespace, other.namespace]), 1)
    assert [action.namespace for action in done.repairs.actions] == [other.namespace]
    assert [each.case.workflow.namespace for each in done.diagnoses] == [kube.namespace]


def test_it_repairs_nothing_outside_its_namespaces(target, kube, proxy, one_pass):
    other = kube.another()
    other.load(HELD)
    one_pass(replace(target, namespaces=[other.namespace]))
    announce_repairs(replace(target, namespaces=[""]), is_daemon=True)
    assert (repair_due(target, 25).attempted, Incident.objects.open().count(), proxy.writes) == (0, 1, [])


def test_it_rests_before_it_repeats_a_write_that_was_undone(target, kube, proxy, one_pass):
    name = kube.load("stopped-before-exit-hook.v3.5.2")
    stuck = kube.get("Workflow", name)["status"]
    assert [action.outcome for action in one_pass(target, 25).repairs.actions] == ["verified"]
    kube.patch("Workflow", name, {"status": stuck})
    one_pass(target, 25)
    assert (Incident.objects.open().count(), len(proxy.writes)) == (1, 1)
    Action.objects.update(ended_at=timezone.now() - timedelta(minutes=10))
    one_pass(target, 25)
    assert len(proxy.writes) == 2
