"""The socket of one tab.

daphne has no back-pressure, so nothing is sent until the tab has answered the last message with what it now shows.
A slow tab gets fewer messages, each built from the newest state.
"""

import asyncio
import logging
from contextlib import suppress
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

import msgspec
from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.contrib import auth
from django.urls import reverse

from console import site
from console.live.feed import feed
from console.live.updates import Held, Update, update_for
from reconciler.actors import Door

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 5
_LONGEST_REST_SECONDS = 1.0
SIGNED_OUT = 4401
_BAD_MESSAGE, _FAULT = 4400, 4500


class LiveConsumer(AsyncWebsocketConsumer):  # type: ignore[misc]
    _task: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        headers = {name: value.decode("latin-1") for name, value in self.scope["headers"]}
        # A browser sends its cookies with a socket that any other site opens.
        is_same_origin = b"origin" not in headers or urlsplit(headers[b"origin"]).netloc == headers.get(b"host")
        if self.scope["path"] != reverse("live") or not is_same_origin or not self.scope["user"].is_authenticated:
            await self.close()
            return
        self._held: Held | None = None
        self._answered, self._bell = asyncio.Event(), asyncio.Event()
        await self.accept()
        self._task = asyncio.create_task(self._keep_current())

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        try:
            held = msgspec.json.decode(text_data or "", type=Held)
        except msgspec.DecodeError:
            await self.close(_BAD_MESSAGE)
            return
        if held != self._held:
            self._held = held
            self._bell.set()
        self._answered.set()

    async def disconnect(self, code: int) -> None:
        if self._task:
            self._task.cancel()

    async def _keep_current(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            with feed.ringing(self._bell):
                beat_at = loop.time()
                while await self._answered.wait():
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._bell.wait(), max(0, beat_at - loop.time()))
                    self._bell.clear()
                    held, began = self._held, loop.time()
                    update = await database_sync_to_async(self._update, thread_sensitive=False)(held)
                    if update is None:
                        await self.close(SIGNED_OUT)
                        return
                    if held is self._held and (update != Update() or loop.time() >= beat_at):
                        self._answered.clear()
                        beat_at = loop.time() + HEARTBEAT_SECONDS
                        await self.send(msgspec.json.encode(update).decode())
                    # In a rush of changes, drawing must leave most of the processor to the work that makes them.
                    await asyncio.sleep(min(_LONGEST_REST_SECONDS, 4 * (loop.time() - began)))
        except Exception:
            log.exception("A live page failed")
            await self.close(_FAULT)

    def _update(self, held: Held) -> Update | None:
        # Read afresh each time, so that signing out ends the socket.
        session = self.scope["session"]
        request: Any = SimpleNamespace(session=session.__class__(session.session_key))
        user = auth.get_user(request)
        return update_for(site.current().actor_for(user, Door.PAGE), held) if user.is_authenticated else None
