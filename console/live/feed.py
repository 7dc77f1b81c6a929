"""Noticing changes to the database, whichever process made them, and waking the open tabs."""

import asyncio
import logging
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar, cast

from channels.db import database_sync_to_async
from django.conf import settings

from reconciler.models import Revision, revision
from reconciler.watch import broadcast

log = logging.getLogger(__name__)

T = TypeVar("T")

_POLL_SECONDS = 0.25
_POLL_SECONDS_WITH_REDIS = 2.0  # for the changes that nobody tells of
_SHORTEST_REST_SECONDS = 0.05
_LONGEST_REST_SECONDS = 1.0
_PAINTERS = 2  # more would only contend for the interpreter; with one, a huge graph would hold up every tab


class Feed:
    def __init__(self) -> None:
        self._seconds_spent = 0.0  # of the processor, on tabs, since they were last woken
        self._under_way: dict[Hashable, asyncio.Future[Any]] = {}
        self._painters = ThreadPoolExecutor(_PAINTERS, "paint")
        self._bells: set[asyncio.Event] = set()
        self._task: asyncio.Task[None] | None = None

    @contextmanager
    def ringing(self, bell: asyncio.Event) -> Iterator[None]:
        self._bells.add(bell)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._run())
        try:
            yield
        finally:
            self._bells.discard(bell)

    async def once_for_all(self, key: Hashable, work: Callable[[], T]) -> T:
        """Do it on a thread, unless another tab has begun the same since the last change."""

        def timed() -> T:
            began = time.thread_time()
            result = work()
            self._seconds_spent += time.thread_time() - began
            return result

        under_way = self._under_way
        key = (asyncio.get_running_loop(), key)
        if key not in under_way:
            on_a_thread = database_sync_to_async(timed, thread_sensitive=False, executor=self._painters)
            under_way[key] = asyncio.ensure_future(on_a_thread())
            under_way[key].add_done_callback(lambda _: under_way.pop(key))
        return cast(T, await asyncio.shield(under_way[key]))

    async def _run(self) -> None:
        loop = asyncio.get_running_loop()
        told = asyncio.Event()
        seen = None
        poll = _POLL_SECONDS_WITH_REDIS if settings.REFLOAT.redis_url else _POLL_SECONDS

        def tell() -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(told.set)

        revision.listeners.append(tell)
        broadcast.listeners.append(tell)
        try:
            while self._bells:
                told.clear()
                if (current := await self._current()) != seen:
                    seen = current
                    await self._wake_all()
                with suppress(TimeoutError):
                    await asyncio.wait_for(told.wait(), poll)
        finally:
            revision.listeners.remove(tell)
            broadcast.listeners.remove(tell)

    async def _current(self) -> int | None:
        try:
            return int(await database_sync_to_async(Revision.current, thread_sensitive=False)())
        except Exception:
            log.exception("Could not read the database for changes")
            await asyncio.sleep(2)
            return None

    async def _wake_all(self) -> None:
        """Then rest: in a rush of changes, drawing must leave half of the processor to the work that makes them."""
        self._seconds_spent = 0.0
        self._under_way = {}
        rested = 0.0
        for bell in self._bells:
            bell.set()
        while rested < min(_LONGEST_REST_SECONDS, max(_SHORTEST_REST_SECONDS, 2 * self._seconds_spent)):
            await asyncio.sleep(_SHORTEST_REST_SECONDS)
            rested += _SHORTEST_REST_SECONDS


feed = Feed()
