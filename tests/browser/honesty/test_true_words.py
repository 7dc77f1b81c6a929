"""What a page says is what was seen, and what is marked as live is live."""

import pytest
from playwright.sync_api import expect

from tests.support import until
from tests.support.browser import open_run, press
from tests.support.kubelet import PREFIX
from tests.support.runs import add_failure, add_running
from tests.support.shapes import dag, node_id

pytestmark = pytest.mark.slow


def test_stopping_a_suspended_run_does_both_and_says_who_did(page, dialog, open_console, kube):
    add_running(kube, "job", 1)
    kube.patch("Workflow", "job", {"spec": {"suspend": True}})
    open_console()
    open_run(page, "job")
    expect(page.locator("#controls > .button")).to_have_text(["Resume", "Stop"])
    press(page, "stop")
    dialog.locator("#typed-name").fill("job")
    dialog.get_by_role("button", name="Stop, and lift the suspension").click()
    spec = until(lambda: (spec := kube.get("Workflow", "job")["spec"]).get("shutdown") and spec, "the stop")
    assert "suspend" not in spec

    signalled = {"job-2": {"message": "main: Error (exit code 143)"}}
    kube.patch("Workflow", "job", {"status": {"message": "Stopped with strategy 'Stop'", "nodes": signalled}})
    kube.finish("job")

    expect(page.locator("#activity")).to_contain_text("The workflow has finished as Failed.")
    expect(page.locator("#why")).to_contain_text(
        f'Stopped by {page.evaluate("document.body.dataset.reader")}, which cut "load" short'
    )


def test_removing_one_of_two_finalizers_names_the_other_and_the_sentence_goes_with_the_run(
    page, dialog, open_console, kube
):
    status = {"phase": "Succeeded", "finishedAt": "2026-01-01T00:00:00Z"}
    kube.add_workflow(
        "job", status, finalizers=["example.test/a", "example.test/b"], labels={PREFIX + "completed": "true"}
    )
    kube.delete("Workflow", "job")
    open_console("--grace", "0s")
    open_run(page, "job")
    for name, outcome in ("a", 'still being deleted, and waits for "example.test/b"'), ("b", "has left the cluster"):
        page.locator("#more").click()
        page.get_by_role("link", name=f"Remove finalizer example.test/{name}").click()
        dialog.locator("#typed-name").fill("job")
        dialog.locator(".go").click()
        expect(page.locator("#activity")).to_contain_text(outcome)
    expect(page.locator("#findings")).to_contain_text("left the cluster")
    expect(page.locator("#why")).to_be_empty()


def test_a_retry_says_which_template_it_uses_and_is_refused_without_one(page, dialog, open_console, kube):
    spec = add_failure(kube, "job", message="main: Error (exit code 1)")["spec"]
    cleared = dict.fromkeys(spec) | {"workflowTemplateRef": {"name": "etl"}}
    kube.patch("Workflow", "job", {"spec": cleared, "status": {"storedWorkflowTemplateSpec": spec}})
    open_console()
    open_run(page, "job")
    for action in "retry", "resubmit":
        press(page, action)
        expect(dialog.get_by_role("alert")).to_contain_text("WorkflowTemplate etl has been deleted")
        page.keyboard.press("Escape")

    spec["templates"][-1]["container"]["image"] = "example.test/tool:2"
    kube.create({"kind": "WorkflowTemplate", "metadata": {"name": "etl"}, "spec": spec})
    press(page, "retry")

    expect(dialog).to_contain_text("It uses template etl as it was when the run began")
    expect(dialog.locator(".notice.warn")).to_contain_text("Its template has changed since")
    expect(dialog.locator("#typed-name")).to_have_count(0)


def test_the_page_opens_on_the_step_that_failed_the_run(page, open_console, kube):
    run = dag("job", {"optional": ["vital"], "vital": []}, {"optional": "Failed", "vital": "Failed"}, "Failed")
    optional = {"name": "optional", "template": "work", "continueOn": {"failed": True}}
    run["spec"]["templates"][0]["dag"]["tasks"] = [
        optional,
        {"name": "vital", "template": "work", "dependencies": ["optional"]},
    ]
    run["status"]["nodes"][node_id("job", "vital")]["finishedAt"] = "2026-01-05T10:01:00Z"
    kube.create(run)
    open_console()
    open_run(page, "job")
    expect(page.locator("#node h2")).to_have_text("vital")
    expect(page.locator("main .primary")).to_have_text(["Retry"])


def test_only_what_follows_is_marked_as_live(page, open_console, refloat, kube):
    add_running(kube, "job", 1)
    console = open_console()
    open_run(page, "job")
    page.get_by_role("link", name="YAML", exact=True).click()
    expect(page.locator("#yaml")).to_contain_text("phase: Running")
    kube.finish("job")
    expect(page.locator("#yaml")).to_contain_text("phase: Failed")

    page.goto(f"{console.url}/automation/")
    expect(page.locator(".pulse")).to_be_visible()
    refloat("pause", "--reason", "Briefly", "--for", "5s")
    expect(page.locator("#switches")).to_contain_text("Briefly")
    expect(page.locator("#switches")).not_to_contain_text("Briefly", timeout=20_000)

    for path in "account/", "people/", "inspect/", "help/":
        page.goto(f"{console.url}/{path}")
        expect(page.locator(".pulse")).to_have_count(0)
