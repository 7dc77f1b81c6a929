"""From the home page to a cause, a group of failures and a schedule, on a real API server."""

import pytest
from playwright.sync_api import expect

from tests.support import until
from tests.support.runs import add_cron, add_failure, add_history, add_running, hourly_ticks

pytestmark = pytest.mark.slow


def test_each_kind_of_item_is_dealt_with_from_its_row(page, serve, refloat, kube):
    add_history(kube)
    add_running(kube, "usual", 1)
    for number in range(3):
        add_failure(kube, f"oom-{number}", image="example.test/tool:2")
        waiting = {"reason": "ImagePullBackOff", "message": "Back-off"}
        add_running(kube, f"typo-{number}", 60, waiting, image="example.test/app:typo", host="node-a", source="app")
    schedule, ticks = hourly_ticks()
    add_cron(kube, "hourly", schedule, last=ticks[3])
    refloat.use(kube.kubeconfig)
    serve("-n", kube.namespace, env={"REFLOAT_VERIFY_TIMEOUT": "1s"})
    rows = page.locator(".causes tbody tr")
    dialog = page.get_by_role("dialog")
    expect(rows).to_have_count(3)

    rows.first.get_by_role("link", name="Acknowledge").click()
    expect(dialog).to_contain_text("and 2 more with the same cause")
    dialog.get_by_role("button", name="Acknowledge").click()
    expect(rows.last).to_contain_text("example.test/app:typo")  # what somebody has comes last
    expect(rows.last.get_by_role("button", name="Correct the image")).to_be_visible()
    rows.last.locator("a.run").click()
    page.get_by_role("button", name="Terminate the run, for all 3").click()
    page.locator("input[name=count]").fill("3")
    page.get_by_role("button", name="Terminate 3 workflows").click()
    until(lambda: sum("shutdown" in run["spec"] for run in kube.list("Workflow")) == 3, "the three to be terminated")

    page.get_by_role("link", name="Triage").click()
    page.get_by_role("link", name="OOMKilled").click()
    expect(page.locator("#group")).to_contain_text("example.test/tool:2")
    expect(page.locator("#excerpt")).to_contain_text("No log can be read")
    page.get_by_role("button", name="Retry all…").click()
    expect(page.locator("main")).to_contain_text("Retry 3 workflows")

    page.get_by_role("link", name="Schedules").click()
    expect(page.locator("tbody .strip .is-missed")).to_have_count(3)
    page.get_by_role("link", name="hourly").click()
    page.locator("input[name=tick]").first.check()
    page.get_by_role("button", name="Backfill the ticked ones").click()
    page.get_by_role("button", name="Backfill 1 tick").click()
    expect(page.get_by_role("link", name=f"hourly-{int(ticks[0].timestamp())}")).to_be_visible()
    page.get_by_role("link", name="Suspend").click()
    dialog.get_by_role("button", name="Suspend the schedule").click()
    expect(page.locator("#cron_heading")).to_contain_text("Suspended")

    page.get_by_role("link", name="Workflows", exact=True).click()
    expect(page.locator("tr", has_text="usual").first).to_contain_text("usually 4 to 5 min, over 10 runs; expected by")
