"""What must hold on each page: no serious accessibility fault, no sideways scroll on a phone, and text stays text."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support import recordings
from tests.support.browser import open_run
from tests.support.shapes import dag, node_id

MARKUP = '<img id="planted" src="x">`</code><b id="planted">'


def tour(page, console):
    """Yields the name of each view while it is on the screen."""
    expect(page.locator(".causes a.run").first).to_be_visible()
    yield "triage"
    page.get_by_role("link", name="ledger-export").click()
    page.locator("#do-remove-gc-finalizer").click()
    expect(page.locator("dialog .go")).to_be_visible()
    yield "preview"
    page.locator("dialog .go").click()
    expect(page.locator("#activity")).to_contain_text("Worked")
    run = console.url + "/workflows/payments/schema-migration-5rj8v/"
    page.goto(run)
    for tab in page.locator(".tabs a").all_inner_texts():
        page.locator(".tabs").get_by_role("link", name=tab).click()
        expect(page.locator(".tabs [aria-current]")).to_have_text(tab)
        yield tab
    for path in (
        "workflows/",
        "workflows/?since=soon",
        "failures/",
        "crons/",
        "audit/",
        "audit/1/",
        "automation/",
        "account/",
        "people/",
        "help/",
        "help/artifact-gc-finalizer/",
    ):
        page.goto(f"{console.url}/{path}")
        yield path
    page.goto(console.url + "/inspect/")
    page.get_by_label("Or choose a file").set_input_files(recordings.path("secure-template-edited.v4.1.2"))
    page.get_by_role("button", name="Diagnose").click()
    expect(page.locator(".box.blamed")).to_be_visible()
    yield "inspect"
    page.goto(console.url + "/nowhere/")
    yield "not found"
    page.context.clear_cookies()
    page.goto(console.url)
    yield "sign-in"


@pytest.mark.parametrize(("scheme", "width"), [pytest.param("light", 1400, marks=pytest.mark.slow), ("dark", 375)])
@pytest.mark.slow
def test_every_page_is_accessible_and_fits(page, serve, scheme, width):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    faults, axe = [], Axe()
    for view in tour(page, serve("--demo")):
        serious = [each for each in axe.run(page).response["violations"] if each["impact"] in ("serious", "critical")]
        faults += [(view, each["id"], each["nodes"][0]["html"][:200]) for each in serious]
        if (needed := page.evaluate("document.documentElement.scrollWidth")) > width:
            faults.append((view, "too wide", needed))
    assert faults == []


def test_a_workflows_own_text_is_never_markup(page, serve, refloat, kube):
    workflow = dag("hostile", {MARKUP: []}, {MARKUP: "Running"}, phase="Failed")
    values = {"parameters": [{"name": MARKUP, "value": MARKUP}]}
    workflow["status"]["nodes"][node_id("hostile", MARKUP)] |= {"message": MARKUP, "inputs": values, "outputs": values}
    workflow["status"]["message"] = MARKUP
    kube.create(workflow)
    refloat.use(kube.kubeconfig)
    serve("--grace", "0s")
    expect(page.locator("#causes")).to_contain_text('<img id="planted"')
    expect(page.locator("#planted")).to_have_count(0)
    open_run(page, "hostile")
    expect(page.locator("#node")).to_contain_text(MARKUP)
    page.get_by_label("Find a step").fill("img")
    expect(page.locator("#matches")).to_contain_text(MARKUP)
    page.locator("#do-close-nodes").click()
    expect(page.get_by_role("dialog")).to_contain_text('<img id="planted"')
    expect(page.locator("#planted")).to_have_count(0)
    page.keyboard.press("Escape")
    for tab in ("Timeline", "YAML", "History", "Workflows"):
        page.get_by_role("link", name=tab, exact=True).click()
        expect(page.locator("main")).to_contain_text("planted")
        expect(page.locator("#planted")).to_have_count(0)


@pytest.mark.slow
def test_the_theme_and_the_time_zone_are_kept(page, serve):
    page.context.new_cdp_session(page).send("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Tokyo"})
    serve("--demo")
    page.get_by_role("link", name="schema-migration").click()
    started = page.locator("#node time").first
    expect(started).to_contain_text("GMT+9")
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.locator(".top summary").click()
    page.get_by_label("Theme").select_option("Dark")
    page.get_by_label("Times").select_option("UTC")
    expect(started).to_contain_text("UTC")
    page.reload()
    expect(started).to_contain_text("UTC")
    expect(page.locator("body")).not_to_have_css("background-color", light)
    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keyboard shortcuts")).to_be_visible()
