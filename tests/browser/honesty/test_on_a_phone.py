import pytest
from playwright.sync_api import expect

from tests.support.browser import open_run
from tests.support.shapes import fan_out

pytestmark = pytest.mark.slow


def test_a_tapped_step_is_readable_and_its_panel_is_in_view(page, open_console, kube):
    kube.create(fan_out("wide", 30, {"shard-7": "Running"}))
    page.set_viewport_size({"width": 375, "height": 700})
    open_console("--grace", "0s")
    expect(page.get_by_role("link", name="Help")).to_be_in_viewport(ratio=1)
    open_run(page, "wide")
    step = page.locator(".box.selected")
    step.click()

    expect(page.locator("#node h2")).to_be_in_viewport()
    assert step.locator("text").first.evaluate("(text) => text.getScreenCTM().a * 12") >= 10.5
    find, canvas = (page.locator(name).bounding_box() for name in ("#find", "#canvas"))
    assert find["y"] + find["height"] <= canvas["y"]

    page.get_by_role("link", name="YAML", exact=True).click()
    page.wait_for_function("location.search.includes('tab=yaml') && scrollY > 0")
    expect(page.get_by_role("link", name="YAML", exact=True)).to_be_in_viewport()
