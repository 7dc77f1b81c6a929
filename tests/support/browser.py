"""Real Chromium against a real `refloat serve`. Every page runs under the Content-Security-Policy."""

import re
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.programs import give_up

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
_PATIENCE_MS = 30_000


def find_chromium(playwright):
    on_path = (shutil.which(name) for name in ("chromium", "chromium-browser", "google-chrome"))
    found = next(filter(None, on_path), playwright.chromium.executable_path)
    return found if Path(found).is_file() else None


# Not for the whole session: Playwright runs an event loop, beside which Django refuses to use its database.
@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        if not (executable := find_chromium(playwright)):
            give_up("chromium is not on PATH")
        expect.set_options(timeout=_PATIENCE_MS)
        yield playwright.chromium.launch(executable_path=executable, args=QUIET)


@pytest.fixture
def page(chromium):
    """A tab. A script error or a breach of the policy fails the test."""
    context = chromium.new_context(viewport={"width": 1400, "height": 900}, ignore_https_errors=True)
    context.set_default_timeout(_PATIENCE_MS)
    faults = []
    context.on("weberror", lambda fault: faults.append(fault.error))
    context.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    yield context.new_page()
    context.close()
    assert faults == []


class Console:
    def __init__(self, running):
        self.running = running
        self.link = re.search(r"http://\S+", running.line_with("Sign in:"))[0]
        self.port = urlsplit(self.link).port
        self.url = f"http://127.0.0.1:{self.port}"


@pytest.fixture
def serve(refloat, page):
    """Start the console, and sign the tab in with the link that it prints."""

    def start(*flags, port=0, env=None):
        console = Console(refloat.start("serve", "--port", port, *flags, env=env))
        page.goto(console.link)
        return console

    return start


def open_run(page, name):
    """Through the list, which shows the run once the console has seen it."""
    page.get_by_role("navigation", name="Main").get_by_role("link", name="Workflows").click()
    page.get_by_role("link", name=name, exact=True).first.click()
    expect(page.locator("#heading")).to_contain_text(name)


def press(page, action):
    """An action on a run's page, wherever it is: a button, under "More", or among a finding's other ways."""
    link = page.locator(f"#do-{action}").first
    link.wait_for(state="attached")
    if not link.is_visible():
        link.locator("xpath=ancestor::details[1]/summary").click()
    link.click()


def messages_to(page):
    """A list that gains each message of every socket that the tab opens from now on."""
    messages = []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: messages.append(frame)))
    return messages
