"""The one clock. Whatever reads the time or waits asks here, so that a test can put in a clock of its own."""

import threading
import time
from datetime import UTC, datetime


class Clock:
    def now(self) -> datetime:
        return datetime.now(UTC)

    def monotonic(self) -> float:
        return time.monotonic()

    def real_seconds(self, seconds: float) -> float:
        """Return how long to block for this many seconds to pass on this clock."""
        return seconds


current = Clock()


def now() -> datetime:
    return current.now()


def monotonic() -> float:
    return current.monotonic()


def real_seconds(seconds: float) -> float:
    return current.real_seconds(max(0, seconds))


def sleep(seconds: float) -> None:
    time.sleep(real_seconds(seconds))


def wait(event: threading.Event, seconds: float) -> bool:
    return event.wait(real_seconds(seconds))
