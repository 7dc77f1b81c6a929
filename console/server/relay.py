"""A blocking read from the cluster, for an event loop."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import suppress


async def relayed(
    parts: Iterable[bytes], interrupt: Callable[[], None], heartbeat: bytes, seconds: float
) -> AsyncIterator[bytes]:
    """With `heartbeat` after each `seconds` of silence. `interrupt` must make `parts` end, and it must be finite."""
    loop = asyncio.get_running_loop()
    waiting = asyncio.Queue[bytes | None]()

    def put(part: bytes | None) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(waiting.put_nowait, part)

    def pump() -> None:
        try:
            for part in parts:
                put(part)
        finally:
            put(None)

    # Not the loop's pool, which a few quiet logs would fill.
    threading.Thread(target=pump, name="relay", daemon=True).start()
    try:
        while True:
            try:
                async with asyncio.timeout(seconds):
                    part = await waiting.get()
            except TimeoutError:
                part = heartbeat
            if part is None:
                return
            yield part
    finally:
        interrupt()
