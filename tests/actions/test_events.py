import json
import subprocess
from datetime import timedelta

import pytest
from django.utils import timezone

from reconciler.actions import requests
from reconciler.actions.choosing import Request
from reconciler.actions.runner import execute
from reconciler.actions.takeover import settle_abandoned
from reconciler.actors import Actor, Door
from reconciler.models import Action
from tests.support.programs import require
from tests.support.proxy import is_write

ANA = Actor("ana", Door.PAGE)
STOPPED = "stopped-before-exit-hook.v3.5.2"


@pytest.fixture
def queued(target, kube):
    def queue(name, action):
        request = Request(ANA, (kube.namespace, name), "", action, reason="the password is hunter2")
        return requests.submit(target, request, requests.preview(target, request).fingerprint)

    return queue


def events(kube):
    """Recordings bring Argo's own."""
    return [each for each in kube.list("Event") if each.get("reportingComponent") == "refloat"]


def test_kubectl_describe_shows_who_did_what_and_the_outcome(target, kube, queued, tmp_path):
    name = kube.load(STOPPED)
    (action,) = execute(target, queued(name, "repair"), ANA)
    command = [require("kubectl"), f"--kubeconfig={kube.kubeconfig}", f"--cache-dir={tmp_path}"]
    shown = subprocess.run([*command, "describe", "workflow", name], capture_output=True, text=True, check=True).stdout
    kind, reason, _, source, message = shown.splitlines()[-1].split(maxsplit=4)
    assert (kind, reason, source) == ("Normal", "ActionWorked", "refloat")
    assert message == (
        f"close-nodes for finished-with-live-nodes, by ana in the console: worked. Audit record {action.pk}."
    )
    assert "hunter2" not in json.dumps(events(kube))


def test_a_refused_write_leaves_a_warning_on_a_run_with_the_longest_name(target, kube, proxy, queued):
    kube.add_workflow(name := "a" * 199 + "-" + "b" * 53)
    proxy.answer(403, 1, when=is_write)
    execute(target, queued(name, "suspend"), ANA)
    assert [(each["type"], each["reason"]) for each in events(kube)] == [("Warning", "ActionFailed")]


@pytest.mark.parametrize("status", [403, 500])
def test_an_event_that_fails_changes_nothing(target, kube, proxy, queued, caplog, status):
    proxy.answer(status, 1, when=lambda method, path: method == "POST" and path.endswith("/events"))
    execute(target, queued(kube.load(STOPPED), "repair"), ANA)
    assert (Action.objects.get().outcome, events(kube)) == ("verified", [])
    assert ("left no Event" in caplog.text) == (status == 500)


@pytest.mark.parametrize(("result", "reasons"), [("unknown", ["ActionNotSeenToWork"]), ("conflict", [])])
def test_an_action_settled_after_a_crash_leaves_one_if_it_may_have_written(target, kube, queued, result, reasons):
    kube.add_workflow("a")
    action = queued("a", "stop")
    writes, expired = [action.preview["writes"][0] | {"result": result}], timezone.now() - timedelta(seconds=1)
    Action.objects.update(state="writing", writes=writes, goal={"type": "Completes"}, claimed_until=expired)
    settle_abandoned(target, leaves_events=True)
    settle_abandoned(target, leaves_events=True)
    assert [each["reason"] for each in events(kube)] == reasons


def test_a_process_that_may_not_write_settles_an_action_without_leaving_one(target, kube, queued, one_pass):
    kube.add_workflow("a")
    action = queued("a", "stop")
    writes, expired = [action.preview["writes"][0] | {"result": "unknown"}], timezone.now() - timedelta(seconds=1)
    Action.objects.update(state="writing", writes=writes, goal={"type": "Completes"}, claimed_until=expired)

    one_pass(target)

    assert (Action.objects.get().outcome, events(kube)) == ("unverified", [])


def test_an_archived_run_gets_none_and_the_run_made_from_it_does(target, kube, queued, one_pass):
    name = kube.load(STOPPED)
    one_pass(target)
    for kind in ("Workflow", "Pod", "WorkflowTaskResult"):
        for each in kube.list(kind):
            kube.delete(kind, each["metadata"]["name"])
    one_pass(target)
    (repair,) = execute(target, queued(name, "repair"), ANA)
    assert (repair.outcome, events(kube)) == ("verified", [])

    execute(target, queued(name, "resubmit"), ANA)
    ((new,), (event,)) = kube.list("Workflow"), events(kube)
    assert event["involvedObject"]["uid"] == new["metadata"]["uid"]
    assert event["message"].startswith(f"resubmit of {name}, by ana")
