"""A tab's socket, against the application in the test's own process."""

import asyncio
import json
import threading
from contextlib import contextmanager

from channels.testing import WebsocketCommunicator


class Tab:
    def __init__(self, run, socket):
        self._run, self._socket = run, socket
        self.is_open = run(socket.connect(10))[0]

    def show(self, page, regions=()):
        """Say that it shows these regions, out of date. Returns the next message, or else the closing code."""
        self._run(self._socket.send_to(json.dumps({"page": page, "regions": dict.fromkeys(regions, "old")})))
        event = self._run(self._socket.receive_output(20))
        return event["text"] if event["type"] == "websocket.send" else event.get("code")


@contextmanager
def tab_of(client, path="/live/", **headers):
    from console.asgi import application

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()

    def run(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result()

    cookies = "; ".join(f"{name}={each.value}" for name, each in client.cookies.items())
    given = {"host": "testserver", "cookie": cookies} | {name.replace("_", "-"): v for name, v in headers.items()}
    socket = WebsocketCommunicator(application, path, [(name.encode(), v.encode()) for name, v in given.items()])
    socket.scope["client"] = ["127.0.0.1", 1]
    try:
        yield Tab(run, socket)
    finally:
        run(socket.disconnect(timeout=10))
        run(_rest())
        run(loop.shutdown_default_executor())
        loop.call_soon_threadsafe(loop.stop)


async def _rest():
    await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)
