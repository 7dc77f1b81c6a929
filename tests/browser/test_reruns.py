import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import open_run
from tests.support.waiting import until


@pytest.mark.slow
def test_an_archived_run_is_repaired_and_retried_from_its_page(page, serve, refloat, kube):
    name = kube.load("stopped-before-exit-hook.v3.5.2")
    refloat.use(kube.kubeconfig)
    serve("-n", kube.namespace)
    open_run(page, name)
    old_page, dialog = page.url.partition("?")[0], page.get_by_role("dialog")
    for kind in ("Workflow", "Pod", "WorkflowTaskResult"):
        for each in kube.list(kind):
            kube.delete(kind, each["metadata"]["name"])
    expect(page.locator("#heading")).to_contain_text("Archived")

    page.locator("#do-close-nodes").click()
    dialog.locator(".go").click()
    expect(page.locator("#activity")).to_contain_text("The archived copy is repaired.")
    expect(page.locator("#do-close-nodes")).to_have_count(0)

    page.get_by_role("link", name="Retry from this step").click()
    expect(dialog.locator(".again").first).to_have_text("again")
    dialog.locator(".go").click()
    until(lambda: kube.get("Workflow", name), "the new run")
    kube.patch("Workflow", name, {"status": {"phase": "Running"}})
    expect(page.locator("#activity")).to_contain_text("Argo has started the new run")
    page.get_by_role("link", name="Open the new run").click()
    expect(page).not_to_have_url(re.compile(re.escape(old_page)))
    expect(page.locator("#heading")).to_contain_text("Running")
