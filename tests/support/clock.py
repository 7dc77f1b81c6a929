"""A clock that a test sets, moves on or speeds up."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from reconciler.utils import clock as product_clock


class TestClock(product_clock.Clock):
    """It keeps real time until it is told otherwise."""

    __test__ = False

    def __init__(self):
        self._epoch = datetime.now(UTC) - timedelta(seconds=time.monotonic())
        self._course = (time.monotonic(), time.monotonic(), 1)  # one value, since other threads read it

    def monotonic(self):
        real, own, speed = self._course
        return own + (time.monotonic() - real) * speed

    def now(self):
        return self._epoch + timedelta(seconds=self.monotonic())

    def real_seconds(self, seconds):
        return seconds / (self._course[2] or 1)

    def run_at(self, speed):
        self._course = (time.monotonic(), self.monotonic(), speed)

    def advance(self, span):
        self._course = (time.monotonic(), self.monotonic() + span.total_seconds(), self._course[2])

    def stop_at(self, moment):
        self._course = (time.monotonic(), round(self.monotonic()) + 1, 0)
        self._epoch = moment - timedelta(seconds=self.monotonic())


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(product_clock, "current", TestClock())
    return product_clock.current
