"""A list that is cut short puts trouble first, counts the rest and leads to it. Whatever a row shows can be found."""

import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.support.browser import open_run
from tests.support.held import hold
from tests.support.runs import add_failure, add_running, add_success, backdate
from tests.support.shapes import fan_out, node_id

pytestmark = pytest.mark.slow


def test_one_shard_of_300_that_blocks_the_run_is_in_view(page, open_console, kube):
    run = fan_out("wide", 300, {"shard-137": "Running", "shard-290": "Failed"})
    del run["status"]["nodes"][node_id("wide", "join")]
    run["status"]["nodes"][node_id("wide", "shard-290")]["message"] = "Ärger: OOMKilled (exit code 137)"
    subject = {
        "kind": "Workflow",
        "name": "wide",
        "namespace": kube.namespace,
        "uid": kube.create(run)["metadata"]["uid"],
    }
    for number in range(220):
        event = {"type": "Normal", "reason": "Fine"} if number else {"type": "Warning", "reason": "Trouble"}
        kube.create(
            {
                "kind": "Event",
                "metadata": {"name": f"e{number}"},
                "involvedObject": subject,
                "message": f"n{number}.",
                **event,
            }
        )
    backdate(kube, "Workflow", "wide", hours=1)
    open_console("--grace", "0s")
    open_run(page, "wide")
    expect(page.locator(".finding").first).to_contain_text("shard-137")

    for words, step in ("oomkilled", "shard-290"), ("ärger", "shard-290"), ("worker:1", "shard-137"):
        page.get_by_label("Find a step").fill(words)
        expect(page.locator("#matches button").first).to_contain_text(step)
    page.get_by_role("button", name="1 to 20 of 301").click()
    expect(page.locator("#matches")).to_contain_text("21 to 40 of 301")

    page.get_by_role("link", name="Timeline").click()
    rows = page.locator(".timeline tbody tr")
    expect(rows.first).to_contain_text("shard-137 Blocks the run ◆")
    expect(rows.nth(1)).to_contain_text("shard-290")
    expect(rows.nth(1)).to_be_in_viewport()
    expect(page.locator(".pager")).to_contain_text("101 not shown")
    page.get_by_role("link", name="Next").click()
    expect(rows).to_have_count(101)

    page.get_by_role("link", name="Events").click()
    events = page.locator("#events tbody tr")
    expect(events.first).to_contain_text("Trouble")
    page.get_by_role("link", name="Next").click()
    expect(events).to_have_count(20)
    page.get_by_label("Filter the events").fill("fine n7.")
    page.keyboard.press("Enter")
    expect(events).to_have_count(1)


def test_the_list_finds_what_its_rows_say_and_keeps_the_bulk_action(page, open_console, kube):
    add_failure(kube, "oom")
    add_failure(kube, "other", message="Ärger mit der Datei")
    add_success(kube, "fine")
    add_running(kube, "busy", 1, step="extract")
    console = open_console()
    page.goto(f"{console.url}/workflows/")
    names = page.locator(".runs a.run")
    expect(names).to_have_count(4)
    assert page.get_by_label("Stuck", exact=True).locator("option").count() == 2
    sentence = page.locator("tr", has_text="busy").locator("small").get_attribute("title")
    page.get_by_label("Action", exact=True).select_option("Resubmit")
    for words, found in (
        ("OOMKilled", ["oom"]),
        ("no-such", []),
        ("exit code", ["oom"]),
        ("ärger", ["other"]),
        (sentence, ["busy"]),
    ):
        page.get_by_label("Search", exact=True).fill(words)
        expect(names).to_have_text(found)
    expect(page.get_by_label("Action", exact=True)).to_have_value("resubmit")

    created = page.locator(".runs time[data-style=ago]").first
    created.hover()
    page.goto(f"{console.url}/workflows/?since={created.get_attribute('title')}")
    expect(names).to_have_count(4)


def test_a_bulk_action_says_what_it_leaves_in_the_archive_and_can_reach_it(page, open_console, kube):
    for name in "live", "gone":
        add_failure(kube, name)
    console = open_console()
    open_run(page, "gone")
    kube.delete("Workflow", "gone")
    expect(page.locator("#heading")).to_contain_text("Archived")

    page.goto(f"{console.url}/workflows/?phase=Failed")
    page.get_by_label("Action", exact=True).select_option("Resubmit")
    page.get_by_label("Apply to").select_option("matching")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#confirm")).to_contain_text("leaving out 1 archived")

    page.get_by_role("link", name="Back to the list").click()
    page.get_by_label(f"Select {kube.namespace}/gone").check()
    page.get_by_label("Action", exact=True).select_option("Resubmit")
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Resubmit 1 workflow").click()
    expect(page.get_by_role("link", name="Open the new run")).to_be_visible()
    page.get_by_role("link", name="Back to the list").click()
    expect(page.get_by_label("Phase")).to_have_value("Failed")


def test_the_audit_log_keeps_reasons_and_is_searched_by_what_it_shows(page, open_console, refloat, kube, sign_in_as):
    hold(kube, 1)
    console = open_console("--grace", "0s")
    otto = sign_in_as(console, "otto", "operator")
    otto.goto(f"{console.url}/workflows/{kube.namespace}/held-0/")
    otto.get_by_role("link", name="Mute").click()
    otto.get_by_label("Note").fill("Until the morning")
    otto.get_by_role("button", name="Mute").click()
    expect(otto.locator("#toast")).to_have_text("It is muted.")
    otto.goto(f"{console.url}/audit/")
    expect(otto.locator("main")).to_contain_text("shown only to overall admins")
    otto.goto(f"{console.url}/automation/")
    expect(otto.locator("#switches")).to_contain_text("An overall admin can pause it")

    token = {"Authorization": "Bearer " + refloat("token", "create", "nightly", "--role", "admin").stdout.strip()}
    page.request.post(f"{console.url}/api/v1/brakes/pause", data={"reason": "Upgrade", "length": "2h"}, headers=token)
    refused = page.request.get(f"{console.url}/api/v1/audit?actor=otto", headers=token)
    assert (refused.status, "no parameter 'actor'" in refused.text(), "person" in refused.text()) == (400, True, True)

    today = datetime.now(UTC).date()
    rows = page.locator("#actions tbody tr")
    page.goto(f"{console.url}/audit/?person=Otto&action=Mute&since=1d&until={today}")
    expect(rows).to_have_text([re.compile("For 1 h.*Until the morning", re.DOTALL)])
    page.goto(f"{console.url}/audit/?action=pause")
    expect(rows).to_have_text([re.compile("For 2 h.*nightly.*Upgrade", re.DOTALL)])
    page.goto(f"{console.url}/audit/?since=soon")
    expect(page.get_by_role("alert")).to_contain_text("After: Write a time")

    viewer = sign_in_as(console, "vera", "viewer")
    viewer.goto(f"{console.url}/workflows/")
    expect(viewer.locator(".runs a.run")).to_have_count(1)
    expect(viewer.get_by_role("checkbox")).to_have_count(0)
