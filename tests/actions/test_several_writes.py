"""The manual's example, as one new file: its doors, its steps, and what happens when Refloat stops between them."""

import io
import re
import sys
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
from django.apps import apps
from django.core.management import call_command, get_commands
from django.utils import timezone

from console import cli
from reconciler.actions import catalogue, requests, runner
from reconciler.actions.choosing import Request
from reconciler.actions.offers import definitions
from reconciler.actions.takeover import settle_abandoned
from reconciler.actors import Actor, Door
from reconciler.errors import RefloatError
from reconciler.models import Action
from tests.support import until
from tests.support.proxy import is_write

ANA = Actor("ana", Door.PAGE)
MANUAL = Path(__file__).parents[2] / "docs" / "adding-an-action.md"


@pytest.fixture(autouse=True)
def drain(tmp_path, monkeypatch):
    (tmp_path / "drain.py").write_text(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1])
    monkeypatch.setattr(catalogue, "__path__", [*catalogue.__path__, str(tmp_path)])
    definitions.cache_clear()
    apps.get_app_config("reconciler").ready()
    yield
    del (
        get_commands()["drain"],
        sys.modules[f"{catalogue.__name__}.drain"],
        sys.modules["reconciler.management.commands.drain"],
    )
    definitions.cache_clear()


@pytest.fixture
def busy(kube):
    """A run with one pod at work."""
    node = {"id": "busy", "name": "busy", "type": "Pod", "phase": "Running"}
    kube.add_workflow("busy", {"phase": "Running", "nodes": {"busy": node}})
    meta = kube.get("Workflow", "busy")["metadata"]
    owner = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "name": "busy", "uid": meta["uid"]}
    metadata = {
        "name": "busy",
        "labels": {"workflows.argoproj.io/workflow": "busy"},
        "annotations": {"workflows.argoproj.io/node-id": "busy"},
        "ownerReferences": [owner],
    }
    spec = {"containers": [{"name": "main", "image": "busybox"}]}
    kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    main = {"name": "main", "state": {"running": {"startedAt": meta["creationTimestamp"]}}}
    kube.patch("Pod", "busy", {"status": {"phase": "Running", "containerStatuses": [main]}}, "status")
    return Request(ANA, (kube.namespace, "busy"), "", "drain", {"terminate": True})


def submitted(target, request):
    return requests.submit(target, request, requests.preview(target, request).fingerprint)


def spec_of(kube):
    spec = kube.get("Workflow", "busy")["spec"]
    return spec.get("suspend"), spec.get("shutdown")


def test_it_is_a_command_with_its_flags(target, kube, busy, monkeypatch, tmp_path):
    monkeypatch.setenv("KUBECONFIG", str(kube.kubeconfig))
    call_command("drain", f"{kube.namespace}/busy", "--terminate", dry_run=True, stdout=(out := io.StringIO()))
    assert out.getvalue().startswith("Drain (confirm)")
    assert cli.summaries()["drain"] == "end a workflow once its running steps have finished"


def test_the_fingerprint_and_the_idempotency_key_cover_its_parameters(target, busy):
    asked = [replace(busy, arguments={"terminate": value}, key="k") for value in (True, False)]
    assert len({requests.preview(target, request).fingerprint for request in asked}) == 2
    assert len({request.marks["request_digest"] for request in asked}) == 2


@pytest.mark.parametrize(("given", "cause"), [({"terminate": "soon"}, "terminate"), ({"x": 1}, "unknown field `x`")])
def test_a_wrong_parameter_is_named(target, busy, given, cause):
    with pytest.raises(RefloatError, match=cause):
        requests.preview(target, replace(busy, arguments=given))


def test_it_waits_and_then_sends_its_second_patch_despite_a_conflict(target, kube, proxy, busy):
    running = runner.start(target, submitted(target, busy), ANA)
    running.written.result(30)
    assert spec_of(kube) == (True, None)

    proxy.before(is_write, lambda: kube.patch("Workflow", "busy", {"metadata": {"labels": {"changed": "yes"}}}))
    kube.delete("Pod", "busy")
    until(lambda: spec_of(kube) == (None, "Terminate"), "the second step")
    kube.finish("busy")

    action = running.ended.result(30)[0]
    assert (action.outcome, action.progress) == ("verified", ["end"])
    assert [write["result"] for write in action.writes] == ["applied", "conflict", "applied"]


def test_it_lifts_its_suspension_when_its_time_is_up(target, kube, busy):
    action = submitted(target, busy)
    action.created_at -= timedelta(minutes=61)
    runner.execute(target, action, ANA)
    assert spec_of(kube) == (None, "Terminate")


@pytest.mark.parametrize(
    ("resumes", "user", "is_resumed"),
    [({Door.PAGE}, None, True), ({Door.API}, None, False), ({Door.PAGE}, "bo", False)],
)
def test_only_a_process_that_may_write_for_it_takes_it_over(target, kube, busy, resumes, user, is_resumed):
    runner.execute(target, submitted(target, busy), ANA, stays=False)
    if user:
        Action.objects.update(kubernetes_user=user)
    kube.delete("Pod", "busy")

    for running in settle_abandoned(target, leaves_events=True, resumes=resumes):
        running.ended.result(30)

    assert spec_of(kube) == ((None, "Terminate") if is_resumed else (True, None))
    assert Action.objects.under_way().exists() is not is_resumed


@pytest.mark.parametrize(
    ("method", "result", "planned", "minutes_ago", "is_resumed"),
    [
        ("merge-patch", "applied", 2, 1, True),
        ("merge-patch", "applied", 1, 1, False),
        ("merge-patch", "unknown", 2, 1, False),
        ("merge-patch", "applied", 2, 11, False),
        ("create", "applied", 2, 1, False),
    ],
)
def test_a_plan_that_was_cut_short_is_finished_only_if_no_write_can_be_repeated(
    target, kube, busy, method, result, planned, minutes_ago, is_resumed
):
    preview = submitted(target, replace(busy, action="suspend", arguments="")).preview
    Action.objects.update(
        state="writing",
        preview=preview | {"writes": preview["writes"] * planned},
        writes=[preview["writes"][0] | {"method": method, "result": result}],
        goal={"type": "Pauses"},
        claimed_until=timezone.now() - timedelta(minutes=minutes_ago),
    )

    for running in settle_abandoned(target, leaves_events=True, resumes={Door.PAGE}):
        running.ended.result(30)

    expected = ("verified", True) if is_resumed else ("unverified", None)
    assert (Action.objects.get().outcome, spec_of(kube)[0]) == expected
