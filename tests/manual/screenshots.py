"""The manual's screenshots, taken from the demo. `python -m tests.manual.screenshots` writes them again."""

import sys
import tempfile
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.support.browser import QUIET, Console, find_chromium
from tests.support.commands import Refloat

IMAGES = Path(__file__).parents[2] / "docs" / "images"
_VIEWPORT = {"width": 1400, "height": 900}
_MOST_BYTES = 150_000


def save(page, name):
    with_a_palette = BytesIO()
    picture = Image.open(BytesIO(page.screenshot(animations="disabled")))
    picture.quantize(method=Image.Quantize.MAXCOVERAGE).save(with_a_palette, "PNG", optimize=True)
    image = with_a_palette.getvalue()
    if len(image) > _MOST_BYTES:
        sys.exit(f"{name} would take {len(image):,} bytes, and the limit is {_MOST_BYTES:,}.")
    IMAGES.mkdir(exist_ok=True)
    (IMAGES / name).write_bytes(image)
    print(f"Wrote {IMAGES / name}")


def main():
    with ExitStack() as stack:
        playwright = stack.enter_context(sync_playwright())
        if not (executable := find_chromium(playwright)):
            sys.exit("chromium is not on PATH.")
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="refloat-screenshots-")))
        running = Refloat(home).start("serve", "--demo", "--port", 0)
        stack.callback(running.stop)
        browser = playwright.chromium.launch(executable_path=executable, args=QUIET)
        page = browser.new_page(viewport=_VIEWPORT, color_scheme="light", locale="en-GB", timezone_id="UTC")
        expect.set_options(timeout=30_000)

        page.goto(Console(running).link)
        stuck = page.get_by_role("link", name="schema-migration")
        expect(stuck).to_be_visible()
        expect(page.locator(".causes")).to_contain_text("Failing")
        expect(page.locator("body.stale")).to_have_count(0)
        save(page, "triage.png")

        stuck.click()
        expect(page.locator(".box.blamed")).to_be_in_viewport()
        page.wait_for_load_state("networkidle")  # the step's events
        page.mouse.move(0, 0)
        save(page, "workflow.png")

        page.get_by_text("Mark the step as reported", exact=True).click()
        expect(page.get_by_role("dialog")).to_contain_text("Nothing is lost")
        save(page, "preview.png")

        page.get_by_role("dialog").get_by_role("button", name="Mark the step as reported").click()
        expect(page.locator("main")).to_contain_text("Worked")
        page.get_by_role("navigation", name="Main").get_by_role("link", name="Failures").click()
        expect(page.locator("main")).to_contain_text("OOMKilled")
        page.set_viewport_size(_VIEWPORT | {"height": 420})
        save(page, "failures.png")


if __name__ == "__main__":
    main()
