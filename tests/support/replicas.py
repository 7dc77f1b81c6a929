"""A real `refloat serve`, and a signed-in user who asks it over HTTP."""

import json
import re
import signal
from contextlib import contextmanager

import urllib3
import websocket

from tests.support.browser import Console
from tests.support.waiting import until

_REGION = re.compile(r'id="([^"]+)" data-live="([^"]+)"')


class Visitor:
    def __init__(self, url, sign_in_path, signed_in_at=None):
        """With `signed_in_at`, it asks with the cookies that another replica gave."""
        self.url, self._cookies = url, signed_in_at._cookies if signed_in_at else {}
        if not signed_in_at:
            self.ask("GET", sign_in_path)

    def ask(self, method, path, body=None):
        token = next((value for name, value in self._cookies.items() if "csrf" in name), "")
        headers = {"Cookie": self._cookie, "X-CSRFToken": token}
        reply = urllib3.request(method, self.url + path, json=body, headers=headers, retries=False, timeout=60)
        self._cookies.update(each.partition(";")[0].split("=", 1) for each in reply.headers.getlist("Set-Cookie"))
        return reply

    def page(self, path="/"):
        return self.ask("GET", path).data.decode()

    def api(self, path):
        return self.ask("GET", f"/api/v1{path}").json()

    def await_banner(self, text, seconds=60):
        until(lambda: text in self.page(), f"the page to say {text!r}", seconds)

    def await_live(self):
        until(lambda: (reply := self.ask("GET", "/")).status == 200 and b"is-stale" not in reply.data, "no banner", 90)

    @contextmanager
    def tab(self, path):
        socket = websocket.create_connection(self.url.replace("http", "ws") + "/live/", 60, cookie=self._cookie)
        try:
            yield Tab(socket, {"page": path, "regions": dict(_REGION.findall(self.page(path)))})
        finally:
            socket.shutdown()

    @property
    def _cookie(self):
        return "; ".join(f"{name}={value}" for name, value in self._cookies.items())


class Replica(Console, Visitor):
    def __init__(self, refloat, *flags, env=None, signed_in_at=None):
        Console.__init__(self, refloat.start("serve", "--port", 0, *flags, env=env))
        self.process = self.running.process
        Visitor.__init__(self, self.url, self.link.removeprefix(self.url), signed_in_at)

    @contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Tab:
    def __init__(self, socket, held):
        self._socket, self._held = socket, held
        socket.send(json.dumps(held))

    def read(self):
        html = json.loads(self._socket.recv()).get("html", "")
        self._held["regions"].update(_REGION.findall(html))
        self._socket.send(json.dumps(self._held))
        return html

    def await_text(self, text):
        until(lambda: text in self.read(), f"the tab to be sent {text!r}", 60)
