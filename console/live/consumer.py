"""The socket of one tab.

daphne has no back-pressure, so nothing is sent until the tab has answered the last message with what it now shows.
A slow tab gets fewer messages, each built from the newest state.
"""

import asyncio
import io
import logging
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import msgspec
from channels.consumer import get_handler_name
from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.core.handlers.asgi import ASGIRequest
from django.urls import reverse

from console.access import identity, middleware
from console.live.feed import feed
from console.live.updates import Held, Message, message_for
from reconciler import Actor
from reconciler.models import Revision
from reconciler.utils import clock

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 5
_RIGHTS_SECONDS = 20  # at most, while the audit log shows no change that could bear on them
_VOUCHED_SECONDS = 60  # a proxy is asked only as a socket opens, so such a socket is ended, and opens again
SIGNED_OUT = 4401
LOST_A_ROLE = 4403
_BAD_MESSAGE = 4400
_FAULT = 4500

_actor_afresh: Callable[[ASGIRequest], Awaitable[Actor | None]] = database_sync_to_async(
    middleware.actor_afresh, thread_sensitive=False
)


class LiveConsumer(AsyncWebsocketConsumer):  # type: ignore[misc]
    _task: asyncio.Task[None] | None = None

    async def dispatch(self, message: dict[str, Any]) -> None:
        """Channels would go to a thread for each message, to close connections that this one never opens."""
        await getattr(self, get_handler_name(message))(message)

    async def connect(self) -> None:
        self._request = ASGIRequest(self.scope | {"method": "GET"}, io.BytesIO())
        is_ours = self.scope["path"] == reverse("live") and _is_from_our_page(self._request)
        actor = await _actor_afresh(self._request) if is_ours else None
        if not (actor and actor.grants):
            await self.close()
            return
        self._actor = actor
        self._checked = (-1, 0.0)
        self._held = Held(page="")  # until its first message, before which nothing is sent
        self._expected: Held | None = None
        self._answered = asyncio.Event()
        self._bell = asyncio.Event()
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
            if held != self._expected:
                self._bell.set()
        self._expected = None
        self._answered.set()

    async def disconnect(self, code: int) -> None:
        if self._task:
            self._task.cancel()

    async def _keep_current(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            with feed.ringing(self._bell):
                beat_at = loop.time()
                ends_at = beat_at + (_VOUCHED_SECONDS if identity.name_from_proxy(self._request) else float("inf"))
                while await self._answered.wait():
                    with suppress(TimeoutError):
                        async with asyncio.timeout_at(beat_at):
                            await self._bell.wait()
                    self._bell.clear()
                    held = self._held
                    began = loop.time()
                    message = await self._message(held)
                    if isinstance(message, int) or began > ends_at:
                        await self.close(message if isinstance(message, int) else None)
                        return
                    if held is self._held and (not message.is_heartbeat or loop.time() >= beat_at):
                        self._answered.clear()
                        beat_at = loop.time() + HEARTBEAT_SECONDS
                        self._expected = message.answer
                        await self.send(message.text)
        except Exception:
            log.exception("A live page failed")
            await self.close(_FAULT)

    async def _message(self, held: Held) -> Message | int:
        """Or the code to close with."""
        revision, occurrence = await feed.once_for_all("state", Revision.with_last_occurrence)
        if occurrence != self._checked[0] or clock.monotonic() > self._checked[1]:
            if (actor := await _actor_afresh(self._request)) is None:
                return SIGNED_OUT
            changed = self._actor.grants - actor.grants
            if not all(any(grant.within(old) == old for grant in actor.grants) for old in changed):
                return LOST_A_ROLE
            trusted = _RIGHTS_SECONDS * random.uniform(0.5, 1)  # or tabs that opened together would ask together
            self._actor = actor
            self._checked = (occurrence, clock.monotonic() + trusted)
        alike = (self._actor.rights, held.page, tuple(held.regions.items()), held.graph, revision)
        return await feed.once_for_all(alike, partial(message_for, self._actor, held, revision))


def _is_from_our_page(request: ASGIRequest) -> bool:
    """A browser sends its cookies with a socket that any other site opens."""
    with suppress(DisallowedHost, ValueError):
        host = request.get_host()
        origin = request.headers.get("Origin")
        if settings.SECURE_SSL_REDIRECT and origin and not origin.startswith("https:"):
            return False
        return origin is None or origin in settings.CSRF_TRUSTED_ORIGINS or urlsplit(origin).netloc == host
    return False
