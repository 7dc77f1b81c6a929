"""One playing of one tape."""

from collections import deque
from datetime import datetime, timedelta

from reconciler.argo import Json, Kind
from reconciler.demo.dubbing import Dubbing
from reconciler.demo.store import Key, Store
from reconciler.demo.tape import OPENING, Frame, Tape
from reconciler.plans.patches import patched

_ACTION_STRETCH = 2.0  # a controller with nothing else to do is too quick to watch
_OUTLIVES_A_RUN = (Kind.TEMPLATE, Kind.CONFIG_MAP)


class Playback:
    def __init__(self, tape: Tape, name: str, store: Store, opening_ends: datetime, stretch: float) -> None:
        """Each recorded second of the opening lasts `stretch` seconds."""
        self.tape = tape
        self.opening_ends = opening_ends
        self.played = OPENING
        self._store = store
        self._stretch = stretch
        self._actions_zero = opening_ends
        self._dubbing = Dubbing(tape, name, self._time_of)
        self._recorded: dict[tuple[Kind, str], Json] = {}
        self._shown: dict[tuple[Kind, str], Key] = {}
        self._cued = deque((self._time_of(frame.at), frame) for frame in tape.segments[OPENING])

    def shows(self, key: Key) -> bool:
        return key in self._shown.values()

    def advance(self, now: datetime) -> None:
        while self._cued and self._cued[0][0] <= now:
            self._show(self._cued.popleft()[1])

    def cue(self, action: str, now: datetime) -> None:
        """Play what followed this action, once the frames that are already cued have been shown."""
        frames = self.tape.segments[(*self.played, action)]
        if self.played == OPENING:
            self._actions_zero = now - timedelta(seconds=frames[0].at * _ACTION_STRETCH)
        self.played = (*self.played, action)
        self._cued.extend((self._time_of(frame.at), frame) for frame in frames)

    def delete_run(self) -> None:
        for (kind, _), key in self._shown.items():
            if kind not in _OUTLIVES_A_RUN:
                self._store.delete(key)

    def _time_of(self, seconds: float) -> datetime:
        if seconds <= 0:
            return self.opening_ends + timedelta(seconds=seconds * self._stretch)
        return self._actions_zero + timedelta(seconds=seconds * _ACTION_STRETCH)

    def _show(self, frame: Frame) -> None:
        subject = frame.kind, frame.name
        if frame.patch is None:
            del self._recorded[subject]
            self._store.delete(self._shown.pop(subject))
        else:
            self._recorded[subject] = patched(self._recorded.get(subject, {}), frame.patch)
            self._shown[subject] = self._store.put(self._dubbing.apply(self._recorded[subject]))
