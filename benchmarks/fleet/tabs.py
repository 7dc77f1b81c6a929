"""Many open tabs, on one thread."""

import json
import re
import selectors
import threading
import time
from collections.abc import Callable, Sequence

import websocket

_REGION = re.compile(r'id="([^"]+)" data-live="([^"]+)"')


class Tabs:
    def __init__(self, url: str, cookie: str, pages: Sequence[str], fetch: Callable[[str], str]) -> None:
        self.marker, self.seen_at = "\0", list[float]()
        self._selector, self._is_open = selectors.DefaultSelector(), True
        shown = {page: dict(_REGION.findall(fetch(page))) for page in set(pages)}
        address = url.replace("http", "ws") + "/live/"
        for page in pages:
            # The library checks UTF-8 in Python, a byte at a time, which would be half of the delay that is measured.
            socket = websocket.create_connection(address, 60, cookie=cookie, skip_utf8_validation=True)
            socket.send(json.dumps(held := {"page": page, "regions": dict(shown[page])}))
            self._selector.register(socket.sock, selectors.EVENT_READ, (socket, held))
        self._thread = threading.Thread(target=self._answer, daemon=True)
        self._thread.start()

    def expect(self, marker: str) -> None:
        self.marker, self.seen_at = marker, []

    def close(self) -> None:
        self._is_open = False
        self._thread.join()
        for key in list(self._selector.get_map().values()):
            key.data[0].shutdown()

    def _answer(self) -> None:
        while self._is_open:
            for key, _ in self._selector.select(0.2):
                socket, held = key.data
                opcode, data = socket.recv_data(control_frame=True)
                if opcode == websocket.ABNF.OPCODE_TEXT:
                    html = json.loads(data).get("html", "")
                    if self.marker in html:
                        self.seen_at.append(time.time())
                    held["regions"].update(_REGION.findall(html))
                    socket.send(json.dumps(held))
