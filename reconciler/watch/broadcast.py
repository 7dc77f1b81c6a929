"""Telling other replicas through Redis that something has changed. They also poll, so a lost message only delays."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from reconciler.conf import require
from reconciler.models import revision

log = logging.getLogger(__name__)

# Each is called, on this module's thread, when a process has told of a change.
listeners: list[Callable[[], None]] = []
_GROUP = "changes"
_LEAST_GAP_SECONDS = 0.05
_RETRY_SECONDS = 2


@contextmanager
def broadcasting(url: str) -> Iterator[None]:
    if not url:
        yield
        return
    library = require("channels_redis.pubsub", "redis", "REFLOAT_REDIS_URL")
    hosts = [{"address": url, "socket_connect_timeout": 5, "socket_keepalive": True}]
    loop = asyncio.new_event_loop()
    changed = asyncio.Event()

    def tell() -> None:
        loop.call_soon_threadsafe(changed.set)

    relay = _relay(lambda: library.RedisPubSubChannelLayer(hosts=hosts, prefix="refloat"), changed)
    threading.Thread(target=loop.run_until_complete, args=(relay,), name="redis", daemon=True).start()
    revision.listeners.append(tell)
    try:
        yield
    finally:
        revision.listeners.remove(tell)


async def _relay(connect: Callable[[], Any], changed: asyncio.Event) -> None:
    is_down = False
    while True:
        layer = connect()
        try:
            await layer.group_add(_GROUP, channel := await layer.new_channel())
            if is_down:
                log.info("Redis answers again")
            is_down = False
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(_send(layer, changed))
                tasks.create_task(_receive(layer, channel))
        except Exception as error:
            if not is_down:
                cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
                log.warning("Redis does not answer (%s), so other replicas' pages follow a little later", cause)
            is_down = True
        with suppress(Exception):
            await asyncio.wait_for(layer.flush(), _RETRY_SECONDS)
        await asyncio.sleep(_RETRY_SECONDS)


async def _send(layer: Any, changed: asyncio.Event) -> None:
    while await changed.wait():
        changed.clear()
        await asyncio.wait_for(layer.group_send(_GROUP, {"type": "changed"}), 5)
        await asyncio.sleep(_LEAST_GAP_SECONDS)


async def _receive(layer: Any, channel: str) -> None:
    while await layer.receive(channel):
        for listener in list(listeners):
            listener()
