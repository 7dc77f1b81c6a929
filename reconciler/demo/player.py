"""Which tapes play when. It has no thread: whoever looks at the cluster first brings it up to the present."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from reconciler.demo.playback import Playback
from reconciler.demo.store import Key, Store
from reconciler.demo.tape import OPENING, ZERO, Tape

RUN_LASTS = timedelta(seconds=60)
RUN_STARTS_EVERY = timedelta(seconds=75)
RUN_IS_KEPT = timedelta(seconds=45)
_STILL_STRETCH = 15.0  # steps that were recorded in seconds look like work of minutes; for crons, it must divide 60
_SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz"  # with digits, a suffix could pass for a node's hash


@dataclass
class _Loop:
    tape: Tape
    next_start: datetime


class Player:
    def __init__(self, tapes: Sequence[Tape], now: datetime) -> None:
        self.store = Store()
        self._still = [
            self._still_run(tape, name, now - timedelta(minutes=minutes))
            for tape in tapes
            for name, minutes in {tape.header.workflow: tape.header.still_for_minutes, **tape.header.copies}.items()
            if minutes is not None
        ]
        looping = [tape for tape in tapes if tape.header.still_for_minutes is None]
        # Out of step and already under way, so that the first page has runs at every stage.
        self._loops = [
            _Loop(tape, now - RUN_STARTS_EVERY * (index + 0.5) / len(looping)) for index, tape in enumerate(looping)
        ]
        self._runs: list[Playback] = []

    def advance(self, now: datetime) -> None:
        for loop in self._loops:
            if loop.next_start <= now:
                # Runs that nobody was there to see, as while a laptop sleeps, are skipped.
                start = now - (now - loop.next_start) % RUN_STARTS_EVERY
                self._runs.append(self._new_run(loop.tape, start))
                loop.next_start = start + RUN_STARTS_EVERY
        for playback in (*self._still, *self._runs):
            playback.advance(now)
        for run in [run for run in self._runs if run.opening_ends + RUN_IS_KEPT <= now]:
            run.delete_run()
            self._runs.remove(run)

    def showing(self, key: Key) -> Playback | None:
        return next((playback for playback in (*self._still, *self._runs) if playback.shows(key)), None)

    def _still_run(self, tape: Tape, name: str, opening_ends: datetime) -> Playback:
        if tape.header.zero_tick is not None:
            # The opening ends on a tick, and ticks follow the wall clock.
            opening_ends -= (opening_ends - ZERO) % timedelta(minutes=_STILL_STRETCH)
        return Playback(tape, name, self.store, opening_ends, _STILL_STRETCH)

    def _new_run(self, tape: Tape, start: datetime) -> Playback:
        stem = tape.header.workflow.rpartition("-")[0]
        name = f"{stem}-{''.join(random.choices(_SUFFIX_LETTERS, k=5))}"
        recorded_seconds = -tape.segments[OPENING][0].at
        return Playback(tape, name, self.store, start + RUN_LASTS, RUN_LASTS.total_seconds() / recorded_seconds)
