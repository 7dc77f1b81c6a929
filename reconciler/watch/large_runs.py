"""Judging large runs on a thread of their own, one at a time, so that none of them holds up the other runs."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future
from datetime import datetime
from typing import NamedTuple

from reconciler.argo import Name
from reconciler.db.background import in_background
from reconciler.rules import Diagnosis
from reconciler.utils import clock


class Judged(NamedTuple):
    diagnosis: Diagnosis
    read_at: datetime


class LargeRuns:
    def __init__(self) -> None:
        self._waiting: dict[Name, None] = {}  # in order
        self._under_way: tuple[Name, datetime, Future[Diagnosis]] | None = None
        self._rests_until = clock.now()

    @property
    def unstored(self) -> set[Name]:
        return self._waiting.keys() | ([self._under_way[0]] if self._under_way else [])

    def add(self, names: Iterable[Name]) -> None:
        """However often a run changes while it waits, it is judged once."""
        self._waiting |= dict.fromkeys(names)

    def is_ready_for(self) -> Name | None:
        """The run whose turn it is, if the thread is free."""
        return None if self._under_way or clock.now() < self._rests_until else next(iter(self._waiting), None)

    def start(self, name: Name, judge: Callable[[], Diagnosis] | None) -> None:
        """With no `judge`, the run has left the cluster."""
        del self._waiting[name]
        if judge:
            self._under_way = (name, clock.now(), in_background(judge))

    def finished(self) -> Judged | None:
        """It is returned again until `done` is called, since storing it can fail."""
        if self._under_way and self._under_way[2].done():
            return Judged(self._under_way[2].result(), self._under_way[1])
        return None

    def done(self, judged: Judged) -> None:
        """The thread then rests for as long as it worked, which leaves half of the processor to the rest."""
        self._under_way = None
        self._rests_until = clock.now() + (clock.now() - judged.read_at)
