"""Running daphne inside this process."""

import asyncio
import errno
import ipaddress
import socket
from collections.abc import Callable
from typing import Any

from django.core.exceptions import RequestAborted

from console.server import handler
from console.server.limits import LARGEST_SOCKET_MESSAGE
from reconciler import RefloatError
from reconciler.utils.listening import listening_on, why_not_listening

_DRAIN_ROUNDS = 100


def listen(host: str, port: int) -> socket.socket:
    """Bound before anything else starts, so that a busy port is a plain error."""
    try:
        return listening_on(host, port)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise RefloatError(f"Port {port} is already in use; choose another with --port.") from None
        cause = why_not_listening(error)
        raise RefloatError(f"Cannot listen on {host} port {port} ({cause}); check --host and --port.") from None


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def run_server(listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Returns on SIGINT or SIGTERM."""
    from daphne.server import Server  # first, because it chooses Twisted's reactor
    from twisted.internet import reactor

    from console.asgi import application
    from console.server.wire import BoundedFactory

    def adopt() -> None:
        (loop := asyncio.get_event_loop()).set_exception_handler(report_stray_error)
        listener.setblocking(False)
        reactor.adoptStreamPort(listener.fileno(), listener.family, BoundedFactory(server))
        loop.call_soon(on_ready)  # once the reactor handles signals; one that came while it starts could be lost

    largest = dict.fromkeys(("websocket_max_message_size", "websocket_max_frame_size"), LARGEST_SOCKET_MESSAGE)
    server = Server(application, endpoints=[None], ready_callable=adopt, server_name="", **largest)
    server.endpoints = []  # it insists on one, but can describe no socket that is already open
    server.run()
    asyncio.get_event_loop().run_until_complete(_drain())
    handler.requests.shutdown(cancel_futures=True)  # Python would wait for them too, but refuse them further threads


def report_stray_error(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """When a request is cancelled as its client leaves, Django's task that noticed the leaving is never awaited."""
    if not isinstance(context.get("exception"), RequestAborted):
        loop.default_exception_handler(context)


async def _drain() -> None:
    """A request's thread waits on the loop, and Python waits for that thread as it exits."""
    for _ in range(_DRAIN_ROUNDS):
        await asyncio.sleep(0.05)
        if not (tasks := asyncio.all_tasks() - {asyncio.current_task()}):
            return
        for task in tasks:
            task.cancel()
