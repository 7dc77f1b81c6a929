"""An operator acts on many workflows at once."""

import threading

import pytest
from playwright.sync_api import expect

from reconciler.bulk.dispatch import WRITING_AT_ONCE
from tests.support import until
from tests.support.proxy import is_write


def open_list(page, console, rows, query=""):
    def is_mirrored():
        page.goto(f"{console.url}/workflows/{query}")
        return page.locator("tbody tr").count() == rows

    until(is_mirrored, "the list to fill")


def preview(page, action):
    page.get_by_label("Action", exact=True).select_option(label=action)
    page.get_by_role("button", name="Preview").click()


@pytest.mark.slow
def test_ticked_rows_are_previewed_confirmed_once_and_audited(page, serve, refloat, kube):
    for name in ("one", "two", "spared"):
        kube.add_workflow(name)
    kube.add_workflow("done", {"phase": "Succeeded"})
    refloat.use(kube.kubeconfig)
    open_list(page, serve("-n", kube.namespace), 4)
    expect(page.get_by_role("button", name="Preview")).to_be_disabled()
    page.get_by_label("Select every row").check()
    page.get_by_label(f"Select {kube.namespace}/spared").uncheck()
    expect(page.get_by_label("Apply to")).to_contain_text("3 ticked rows")
    preview(page, "Suspend")

    for fact in ("In cluster test", "It has already ended.", "Nothing is lost."):
        expect(page.locator("main")).to_contain_text(fact)
    page.get_by_role("button", name="Suspend 2 workflows").dblclick()
    expect(page.locator("#progress")).to_contain_text("Finished")
    suspended = [each["metadata"]["name"] for each in kube.list("Workflow") if each["spec"].get("suspend")]
    assert (suspended, len(refloat.rows("action"))) == (["one", "two"], 2)

    page.locator("tbody").get_by_role("link", name="Worked").first.click()
    expect(page.get_by_role("link", name="Bulk action 1")).to_be_visible()
    page.get_by_role("link", name="Audit").click()
    page.get_by_role("link", name="Suspend 2 workflows").click()
    page.get_by_role("link", name="Left out").click()
    expect(page.locator("tbody tr")).to_have_count(1)


@pytest.mark.slow
def test_all_that_match_needs_the_count_shows_progress_and_can_be_cancelled(page, serve, refloat, kube, proxy):
    release = threading.Event()
    kube.add_workflow("spared")
    for number in range(9):
        kube.add_workflow(f"run-{number}", labels={"team": "ml"})
        proxy.before(is_write, lambda: release.wait(60))
    refloat.use(proxy.kubeconfig)
    open_list(page, serve("-n", kube.namespace), 9, "?selector=team%3Dml")
    page.get_by_label("Apply to").select_option("matching")
    preview(page, "Delete")

    page.get_by_label("Type the number").fill("8")
    page.get_by_role("button", name="Delete 9 workflows").click()
    expect(page.get_by_role("alert")).to_contain_text("Nothing was changed")
    page.get_by_label("Type the number").fill("9")
    page.get_by_role("button", name="Delete 9 workflows").click()
    expect(page.locator("#outcome-running")).to_have_text(f"Under way {WRITING_AT_ONCE}")
    page.get_by_role("button", name="Cancel the rest").click()
    expect(page.locator("#progress")).to_contain_text("Cancelling")
    release.set()

    expect(page.locator("#progress").get_by_role("status")).to_have_text("Cancelled")
    expect(page.locator("tbody").get_by_role("link", name="Worked")).to_have_count(WRITING_AT_ONCE)
    assert len(kube.list("Workflow")) == 10 - WRITING_AT_ONCE
