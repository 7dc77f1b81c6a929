"""An operator finds a stuck workflow, repairs it, watches it finish, and reads the audit log."""

import getpass

import pytest
from playwright.sync_api import expect

from tests.support import scenarios, until
from tests.support.browser import press

REPORTED = "workflows.argoproj.io/report-outputs-completed"


def repair_from_the_page(page, kube):
    expect(page.get_by_text("1 workflow is stuck")).to_be_visible()
    expect(page.locator(".causes")).to_contain_text("Mark the step as reported…")
    page.locator(".causes .lead a").click()

    expect(page.locator(".finding")).to_contain_text("Argo still waits for that report")
    expect(page.locator(".finding")).to_contain_text("Stop and Terminate will not help")
    blocking = page.locator(".box.blamed")
    expect(blocking).to_contain_text("(0)")
    assert blocking.bounding_box()["width"] > 100

    before = kube.versions()
    page.get_by_role("link", name="Mark the step as reported", exact=True).click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("Argo then starts retry 1 of 1")
    expect(dialog).to_contain_text(f"in cluster {page.locator('.cluster b').inner_text()}")
    assert kube.versions() == before
    dialog.get_by_label("Reason").fill("the deadline was too short")
    dialog.get_by_role("button", name="Mark the step as reported").click()
    expect(dialog).to_be_hidden()


def see_that_it_worked(page):
    expect(page.locator("#heading")).to_contain_text("Succeeded")
    expect(page.locator("#activity")).to_contain_text("Worked")
    expect(page.locator(".finding, .box.blamed, .box.running")).to_have_count(0)
    assert page.locator(".box.succeeded:not(.open, .joint)").first.bounding_box()["width"] > 100

    page.get_by_role("link", name="Audit").click()
    entry = page.locator("tbody tr").first
    for fact in ("Mark the step as reported", getpass.getuser(), "the deadline was too short", "Worked"):
        expect(entry).to_contain_text(fact)
    entry.get_by_role("link", name="Mark the step as reported").click()
    expect(page.locator("main")).to_contain_text("as Kubernetes user admin")
    page.get_by_role("link", name="Triage").click()
    expect(page.get_by_role("heading", name="Nothing needs you")).to_be_visible()


def test_the_story_on_a_real_api_server(page, serve, refloat, kube):
    name = kube.load("resource-step-deadline.v4.1.2")
    refloat.use(kube.kubeconfig)
    serve()
    repair_from_the_page(page, kube)

    until(lambda: kube.list("WorkflowTaskResult")[0]["metadata"]["labels"][REPORTED] == "true", "the repair")
    expect(page.locator("#activity")).to_contain_text("Waiting to see that")
    # No controller runs here, so the test finishes the run as one would.
    end = {"phase": "Succeeded", "finishedAt": "2026-12-25T09:00:00Z"}
    nodes = {
        key: end | ({"phase": "Failed", "taskResultSynced": True} if node["type"] == "Pod" else {})
        for key, node in kube.get("Workflow", name)["status"]["nodes"].items()
    }
    labels = {"workflows.argoproj.io/completed": "true"}
    kube.patch("Workflow", name, {"metadata": {"labels": labels}, "status": end | {"nodes": nodes}})
    see_that_it_worked(page)


def test_the_story_with_a_real_controller(page, serve, refloat, argo):
    stage = argo("v4.1.2")
    scenarios.resource_step_deadline(stage)
    refloat.use(stage.kube.kubeconfig)
    serve("--grace", "0s")
    repair_from_the_page(page, stage.kube)
    with stage.play():
        see_that_it_worked(page)


def test_a_repair_that_loses_something_needs_the_typed_name(page, serve, refloat, kube):
    name = kube.load("deleted-and-gc-pod-failed.v4.1.2")
    refloat.use(kube.kubeconfig)
    serve()
    page.locator(".causes .lead a").click()
    page.get_by_role("link", name="Remove the artifact-gc finalizer").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("s3://exports/ledger/2026-12.tgz")
    dialog.get_by_label("to accept the cost").fill("ledger")
    dialog.get_by_role("button", name="Remove").click()
    expect(dialog.get_by_role("alert")).to_contain_text("not this workflow's name")
    assert kube.get("Workflow", name)
    dialog.get_by_label("to accept the cost").fill(name)
    dialog.get_by_role("button", name="Remove").click()
    expect(page.locator("#heading")).to_contain_text("Archived")
    assert kube.get("Workflow", name) is None


@pytest.mark.slow
def test_the_demo_plays_a_repair_with_no_cluster(page, serve):
    serve("--demo")
    page.get_by_role("link", name="schema-migration").click()
    press(page, "terminate")
    expect(page.get_by_role("dialog")).to_contain_text("no recording")
    expect(page.get_by_role("dialog").get_by_role("button", name="Terminate")).to_be_disabled()
    page.get_by_role("dialog").get_by_role("link", name="Mark the step as reported", exact=True).click()
    page.get_by_role("button", name="Mark the step as reported").click()
    expect(page.locator("#heading")).to_contain_text("Succeeded")
