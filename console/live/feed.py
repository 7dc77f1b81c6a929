"""Noticing changes to the database, whichever process made them. One poll serves every open tab."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from channels.db import database_sync_to_async

from reconciler.models import Revision

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.15


class Feed:
    def __init__(self) -> None:
        self._bells: set[asyncio.Event] = set()
        self._poll: asyncio.Task[None] | None = None

    @contextmanager
    def ringing(self, bell: asyncio.Event) -> Iterator[None]:
        self._bells.add(bell)
        if self._poll is None or self._poll.done():
            self._poll = asyncio.create_task(self._run())
        try:
            yield
        finally:
            self._bells.discard(bell)

    async def _run(self) -> None:
        seen = None
        while self._bells:
            try:
                revision = await database_sync_to_async(Revision.current, thread_sensitive=False)()
            except Exception:
                log.exception("Could not read the database for changes")
                await asyncio.sleep(5)
                continue
            if revision != seen:
                seen = revision
                for bell in self._bells:
                    bell.set()
            await asyncio.sleep(_POLL_SECONDS)


feed = Feed()
