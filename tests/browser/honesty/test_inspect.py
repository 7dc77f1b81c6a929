"""Inspect gives the command's answer, for the newest input."""

import json

import pytest
from playwright.sync_api import expect

from tests.support import recordings
from tests.support.runs import OUT_OF_MEMORY, ago, run_of

pytestmark = pytest.mark.slow


@pytest.fixture
def inspect(page, open_console):
    page.goto(f"{open_console().url}/inspect/")

    def paste(text):
        page.get_by_label("Paste YAML or JSON").fill(text if isinstance(text, str) else json.dumps(text))
        page.get_by_role("button", name="Diagnose").click()
        return page.locator("#result")

    return paste


def as_list(*items):
    placed = [{"apiVersion": "argoproj.io/v1alpha1"} | item for item in items]
    return {"kind": "List", "items": [item | {"metadata": {"namespace": "ml"} | item["metadata"]} for item in placed]}


def test_it_agrees_with_the_command_on_what_the_page_recommends_to_export(page, inspect, refloat):
    kinds = page.locator("main code").first.inner_text().split()[2].split(",")
    for recording in (
        "agent-cannot-mount-token.v4.1.2",
        "cron-behind-stuck-run.v4.1.2",
        "healthy-waiting-on-mutex.v4.1.2",
    ):
        items = [item for item in recordings.load(recording) if item["kind"].lower() + "s" in kinds]
        text = json.dumps({"kind": "List", "items": items})
        said = refloat.json("diagnose", "-", input=text)
        result = inspect(text)
        expect(result).to_contain_text(refloat("diagnose", "-", input=text).stdout.splitlines()[-1])
        assert said["findings"] or "mutex" in recording
        for finding in said["findings"][:1]:
            expect(result).to_contain_text(finding["summary"].replace("`", ""))

    spec = {"schedules": ["0 * * * *"], "timezone": "Nowhere", "workflowSpec": {}}
    cron = as_list(
        {"kind": "CronWorkflow", "metadata": {"name": "odd", "creationTimestamp": "2026-01-01T00:00:00Z"}, "spec": spec}
    )
    [finding] = refloat.json("diagnose", "-", input=json.dumps(cron))["findings"]
    expect(inspect(cron)).to_contain_text(finding["summary"].replace("`", ""))

    text = "Name:         job\nNamespace:    ml\nLabels:       <none>\nAPI Version:  argoproj.io/v1alpha1\n"
    text += "Kind:         Workflow\n"
    assert "this is output for reading" in refloat("diagnose", "-", input=text).stderr
    expect(inspect(text).get_by_role("alert")).to_contain_text("this is output for reading")


def test_the_newest_input_is_judged_and_stays_when_the_box_is_cleared(page, inspect):
    failed = as_list(run_of("pasted", "Failed", ago(hours=1), ago(minutes=5), message=OUT_OF_MEMORY))
    result = inspect("{ not a dump")
    expect(result.get_by_role("alert")).to_be_visible()
    page.get_by_label("Or choose a file").set_input_files(recordings.path("secure-template-edited.v4.1.2"))
    page.get_by_role("button", name="Diagnose").click()
    expect(result.locator(".finding")).to_be_visible()
    with page.expect_popup():
        result.get_by_role("link", name="Why?").click()

    expect(inspect(failed)).to_contain_text('Step "load" failed: main: OOMKilled')
    expect(result).to_contain_text("Examined 1 workflow")
    page.get_by_label("Paste YAML or JSON").fill("")
    page.get_by_label("Find a step").fill("pasted")
    page.locator("#matches button").first.click()
    expect(page.locator("#node h2")).to_have_text("pasted")


def test_an_old_dump_says_as_of_when_it_is_judged_and_every_run_is_offered(page, inspect):
    then = ago(days=2).replace(hour=12)
    result = inspect(as_list(*(run_of(f"run-{number}", "Running", then) for number in range(620))))
    expect(result).to_contain_text("Judged as of")
    expect(page.locator("#chosen option")).to_have_count(620)
    page.get_by_role("button", name="Judge it as of then").click()
    expect(result.locator("[role=status] time").first).to_contain_text(f"{then:%Y-%m-%d}")
