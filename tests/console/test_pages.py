import re
from datetime import UTC, datetime, timedelta

import pytest
import yaml
from django.utils import timezone

from reconciler.models import Action, Incident, Occurrence, Workflow
from reconciler.rules import catalogue
from tests.support.console import url_of
from tests.support.shapes import dag


def fingerprint_in(page):
    return re.search(r'name="fingerprint" value="(\w+)"', page.text)[1]


@pytest.mark.parametrize("kind", catalogue())
def test_it_makes_a_help_page_of_each_rule(console, kind):
    page = console.client.get(f"/help/{kind}/")
    assert "<h2>What to do</h2>" in page.text
    assert "script-src 'self';" in page["Content-Security-Policy"]


def test_it_lists_each_stuck_workflow_with_its_next_step(console):
    console.load("resource-step-deadline.v4.1.2")
    console.load("resource-step-deadline.v3.6.0", console.kube.another())
    console.kube.another().load("healthy-outputs-uploading.v4.1.2", age=timedelta(minutes=1))
    console.mirror()
    page = console.client.get("/").text
    assert "2 workflows are stuck" in page
    assert page.count("Mark the step as reported…") == 2  # alike, but each for a reason of its own
    assert "nightly-etl" not in page


def test_it_asks_for_the_typed_name_before_a_loss(console):
    row = console.load("deleted-and-gc-pod-failed.v4.1.2")
    url = url_of(row, "actions/remove-gc-finalizer/")
    answer = console.client.post(url, {"fingerprint": fingerprint_in(console.client.get(url)), "typed_name": "ledger"})
    assert "not this workflow&#x27;s name" in answer.text
    assert not Action.objects.exists()


def test_it_asks_again_when_the_cost_has_changed_since_the_preview(console):
    row = console.load("deleted-with-no-artifacts.v3.5.10")
    url = url_of(row, "actions/remove-gc-finalizer/")
    seen = fingerprint_in(console.client.get(url))
    labels = {"workflows.argoproj.io/workflow-archiving-status": "Pending"}
    console.kube.patch("Workflow", row.name, {"metadata": {"labels": labels}})
    answer = console.client.post(url, {"fingerprint": seen, "typed_name": row.name})
    assert "has changed since the preview" in answer.text
    assert "has not archived this run yet" in answer.text
    assert not Action.objects.exists()


def test_it_says_that_terminate_will_not_help_and_offers_what_will(console):
    row = console.load("resource-step-deadline.v4.1.2")
    preview = console.client.get(url_of(row, "actions/terminate/")).text
    assert "Terminate will not end this run" in preview
    assert url_of(row, "actions/stop-and-settle/") in preview


def test_it_keeps_a_deleted_run_at_its_address_and_gives_its_name_to_the_next(console):
    console.kube.create(dag("nightly", {"a": []}, phase="Succeeded"))
    console.mirror()
    first = Workflow.objects.get()
    console.kube.delete("Workflow", "nightly")
    console.kube.create(dag("nightly", {"b": []}))
    console.mirror()
    assert "left the cluster while Refloat was not watching" in console.client.get(url_of(first)).text
    assert "This run has left the cluster" in console.client.get(url_of(first, "actions/stop/")).text
    assert console.client.get(f"/workflows/{first.namespace}/nightly/")["Location"] == url_of(
        Workflow.objects.live().get()
    )


def test_it_shows_an_unreadable_workflow_with_the_reason(console):
    console.kube.create(dag("odd", {"a": []}) | {"status": {"nodes": "none"}})
    console.mirror()
    assert "$.status.nodes" in console.client.get("/").text
    assert "cannot be read" in console.client.get(url_of(Workflow.objects.get())).text


def test_it_offers_the_manifest_as_yaml(console):
    row = console.load("stopped-before-exit-hook.v3.5.2")
    document = yaml.safe_load(console.client.get(url_of(row, "manifest.yaml")).content)
    assert document["status"] == console.kube.get("Workflow", row.name)["status"]
    assert "shutdown: Stop" in console.client.get(url_of(row, "?tab=yaml")).text


def test_it_offers_a_masked_dump_without_what_the_reader_may_not_see(console):
    row = console.load("secure-template-edited.v4.1.2")
    console.kube.another("argo").create(console.kube.get("ConfigMap", "workflow-controller-configmap"))
    console.reopen(namespaces=[row.namespace])
    answer = console.client.get(url_of(row, "dump.json"))
    assert url_of(row, "dump.json") in console.client.get(url_of(row)).text
    assert "make report" not in answer.text
    assert {item["metadata"]["namespace"] for item in answer.json()["items"]} == {row.namespace}


def test_it_says_why_a_run_waits_in_its_page_its_row_and_the_api(console):
    row = console.load("healthy-waiting-on-mutex.v4.1.2")
    for path in (url_of(row), "/workflows/", f"/api/v1/workflows/{row.uid}"):
        assert "Waiting for mutex catalog" in console.client.get(path).text


def test_it_shows_a_dead_controller_as_one_item_whatever_it_causes(console):
    kube = console.kube
    lapsed_at = datetime.now(UTC) - timedelta(minutes=10)
    lease = {"renewTime": f"{lapsed_at:%Y-%m-%dT%H:%M:%S.%fZ}", "leaseDurationSeconds": 15}
    path = f"/apis/coordination.k8s.io/v1/namespaces/{kube.namespace}/leases"
    kube.plane.request("POST", path, {"metadata": {"name": "workflow-controller"}, "spec": lease})
    console.load("controller-down-while-pod-finished.v4.1.2")
    kube.delete("ConfigMap", "workflow-controller-configmap")
    console.load("instance-id-missing.v4.1.2")
    kube.delete("ConfigMap", "workflow-controller-configmap")
    console.mirror()
    kube.plane.request("DELETE", path)
    assert set(Workflow.objects.exclude(stuck_kind="").values_list("stuck_kind", flat=True)) == {
        "status-not-advancing",
        "never-picked-up",
    }
    page = console.client.get("/").text
    assert all(words in page for words in ("1 thing needs you", "workflow-controller is down</a>", "<b>2 runs</b>"))


@pytest.mark.parametrize("name", ["a/b", ""])
def test_the_audit_log_lists_a_record_of_a_run_that_has_no_address(console, name):
    run = {"namespace": "ml", "workflow_name": name, "workflow_uid": "1"}
    Occurrence.objects.create(created_at=timezone.now(), name="stop", outcome="refused", reason="odd one", **run)
    assert "odd one" in console.client.get("/audit/").text


def record_action(row, **fields):
    preview = {"title": "Run the collection again", "expect": "Argo collects"}
    place = {"cluster": row.cluster, "namespace": row.namespace, "workflow": row}
    times = {"created_at": timezone.now(), "claimed_until": timezone.now() + timedelta(minutes=1)}
    return Action.objects.create(name="rerun-artifact-gc", preview=preview, **place, **times, **fields)


def test_it_offers_no_remedy_while_a_repair_is_under_way(console):
    row = console.load("deleted-and-gc-pod-failed.v4.1.2")
    remedy, before = url_of(row, "actions/remove-gc-finalizer/"), console.client.get(url_of(row)).text
    assert remedy in before
    assert "<b>Cost:</b> It leaves" in before
    record_action(row, state="verifying")  # as a Stop that will not help, which must not hold up what will
    assert remedy in console.client.get(url_of(row)).text
    record_action(row, kind=row.stuck_kind)
    page = console.client.get(url_of(row)).text
    assert remedy not in page
    assert "An action on it is under way" in page
    assert "Left to a person" not in page


def test_it_says_that_a_run_is_still_stuck_after_an_action_that_worked(console):
    row = console.load("deleted-and-gc-pod-failed.v4.1.2")
    record_action(row, outcome="verified", ended_at=timezone.now())
    page = console.client.get(url_of(row)).text
    assert "The run is stuck now" in page
    assert url_of(row, "actions/remove-gc-finalizer/") in page


def test_it_does_not_repeat_a_finding_as_a_warning(console):
    row = console.load("deleted-and-gc-pod-failed.v4.1.2")
    Workflow.objects.update(warnings=[Incident.objects.get().finding | {"is_pending": True, "remedies": []}])
    assert console.client.get(url_of(row)).text.count('<section class="finding') == 1
    Incident.objects.all().delete()
    assert "its remedies appear here" in console.client.get(url_of(row)).text


def test_it_names_the_steps_behind_a_dot_of_the_graph(console):
    row = console.load("resource-step-deadline.v4.1.2")
    nodes = console.kube.get("Workflow", row.name)["status"]["nodes"]
    dot = next(key for key, node in nodes.items() if node["type"] == "StepGroup")
    page = console.client.get(url_of(row, f"?node={dot}")).text
    assert re.search(r"Starts these steps</h3>\s*<dl>\s*<dt>\s*<a href=\"\?node=", page)


def test_it_does_not_show_the_deleted_pod_of_an_ended_step_as_current(console):
    row = console.load("healthy-outputs-uploading.v4.1.2")
    [pod] = (each["metadata"] for each in console.kube.list("Pod") if each["status"]["phase"] == "Running")
    url = url_of(row, f"?node={pod['annotations']['workflows.argoproj.io/node-id']}")
    assert "As last seen" not in console.client.get(url).text
    console.kube.finish(row.name, pods_too=False)
    console.mirror()
    assert "As last seen" in console.client.get(url).text
