"""A browser tab that has never been anywhere, with a stopwatch."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import Browser, Page

from benchmarks.console.sides import Side

VIEWPORT = {"width": 1440, "height": 900}
_STOPWATCH = Path(__file__).with_name("stopwatch.js").read_text()
_REPORT = "stopwatch "
_PATIENCE_MS = 120_000


class Timing(NamedTuple):
    seconds: float
    first_byte: float  # of the page, or of the first request after the click; 0 if there was none


class Tab:
    def __init__(self, page: Page, side: Side) -> None:
        self.page, self.side = page, side

    def load(self, path: str, selector: str, count: int) -> Timing:
        self.page.add_init_script(_stopwatch(selector, count, from_click=False))
        return self._timed(lambda: self.page.goto(self.side.url + path, wait_until="commit"))

    def open_fan_out(self, width: int) -> Timing:
        self.page.locator(self.side.preferred).wait_for()
        self.page.evaluate(_stopwatch(self.side.box, width, from_click=True))
        return self._timed(self.page.locator(self.side.opener).click)

    def _timed(self, act: Callable[[], object]) -> Timing:
        with self.page.expect_console_message(lambda message: message.text.startswith(_REPORT)) as reported:
            act()
        report = json.loads(reported.value.text.removeprefix(_REPORT))
        return Timing(report["ms"] / 1000, report["firstByteMs"] / 1000)


@contextmanager
def fresh_tab(browser: Browser, side: Side) -> Iterator[Tab]:
    with browser.new_context(viewport=VIEWPORT) as context:
        context.set_default_timeout(_PATIENCE_MS)
        context.add_cookies([{"name": name, "value": value, "url": side.url} for name, value in side.cookies.items()])
        if side.preferences:
            context.add_init_script(side.preferences)
        page = context.new_page()
        page.wait_for_timeout(1500)  # or the clock would include the end of the window's own start
        yield Tab(page, side)


def _stopwatch(selector: str, count: int, from_click: bool) -> str:
    return f"({_STOPWATCH})({json.dumps({'selector': selector, 'count': count, 'fromClick': from_click})})"
