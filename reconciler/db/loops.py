"""Repeating a step on a background thread."""

import logging
import threading
from collections.abc import Callable

from django.db import close_old_connections, connection

from reconciler.db.transactions import ClaimLostError
from reconciler.utils import clock

log = logging.getLogger(__name__)

_TICK_SECONDS = 2


def repeat(step: Callable[[], float | None], stop: threading.Event) -> None:
    """A step may return how many seconds to wait before the next."""
    pause: float = _TICK_SECONDS
    while not clock.wait(stop, pause):
        pause = _TICK_SECONDS
        try:
            close_old_connections()
            pause = step() or pause
        except ClaimLostError:
            log.warning("Another process has taken over the repairs")
        except Exception:
            log.exception("A background step failed, and will be tried again")
    connection.close()
