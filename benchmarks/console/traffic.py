"""Counting the bytes that a tab receives, through the DevTools protocol."""

import time
from collections import Counter
from typing import Any

from playwright.sync_api import Page

Event = dict[str, Any]

_QUIET_SECONDS = 1.0
_PATIENCE_SECONDS = 60
_LARGEST_HEARTBEAT = 32


class Traffic:
    def __init__(self, page: Page) -> None:
        self._page = page
        self._kinds: dict[str, str] = {}
        self._awaited: set[str] = set()
        self._by_kind: Counter[str] = Counter()
        self._news_at: float | None = None
        session = page.context.new_cdp_session(page)
        session.on("Network.requestWillBeSent", self._on_request)
        session.on("Network.dataReceived", self._on_data)
        session.on("Network.loadingFinished", self._on_end)
        session.on("Network.loadingFailed", self._on_end)
        session.on("Network.webSocketFrameReceived", self._on_frame)
        session.send("Network.enable")

    def take(self) -> Counter[str]:
        """Wait for something to arrive and then for quiet. Returns the bytes since the last call, by kind."""
        give_up_at = time.monotonic() + _PATIENCE_SECONDS
        while (now := time.monotonic()) < give_up_at:
            self._page.evaluate("0")  # a page that is busy drawing reports nothing, which is not quiet
            if self._news_at and not self._awaited and now - self._news_at > _QUIET_SECONDS:
                taken, self._by_kind, self._news_at = +self._by_kind, Counter(), None
                return taken
            self._page.wait_for_timeout(100)
        raise TimeoutError(f"waited {_PATIENCE_SECONDS} s for {self._page.url} to receive something and fall quiet")

    def _on_request(self, event: Event) -> None:
        self._kinds[event["requestId"]] = kind = event.get("type", "Other")
        if kind != "EventSource":
            self._awaited.add(event["requestId"])

    def _on_data(self, event: Event) -> None:
        # A body's encoded length is reported late, and so is exact only at its end, which a stream never reaches.
        # Neither side compresses a stream, so its decoded length serves.
        if self._kinds.get(event["requestId"]) == "EventSource":
            self._add("EventSource", event["dataLength"])

    def _on_end(self, event: Event) -> None:
        if event["requestId"] in self._awaited:
            self._awaited.remove(event["requestId"])
            self._add(self._kinds[event["requestId"]], int(event.get("encodedDataLength", 0)))

    def _on_frame(self, event: Event) -> None:
        size = len(event["response"]["payloadData"].encode())
        self._add("WebSocket", size + (2 if size < 126 else 4 if size < 65536 else 10))

    def _add(self, kind: str, size: int) -> None:
        self._by_kind[kind] += size
        if size > _LARGEST_HEARTBEAT:
            self._news_at = time.monotonic()
