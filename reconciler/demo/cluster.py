"""The tapes, behind the interface of a cluster."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

from reconciler.argo import Access, Json, Kind, Subject
from reconciler.cluster import Event, ForbiddenError, Identity, Listing, LogQuery, NotFoundError, Parse, Query, Stream
from reconciler.demo.controller import controller_objects
from reconciler.demo.playback import Playback
from reconciler.demo.player import Player
from reconciler.demo.store import Selection, Store
from reconciler.demo.tape import shipped_tapes
from reconciler.plans import Plan, Write
from reconciler.plans.steps.holding import CORRECT_IMAGE
from reconciler.utils import clock, listed

_WATCH_SECONDS = 3  # short, since a follower sees that it should stop only when a watch speaks or ends
_POLL_SECONDS = 0.2
_CHANGES = ("image", "memory", "cpu", "deadline")


class DemoCluster:
    def __init__(self) -> None:
        self.identity = Identity(key="demo", name="demo", server="recordings")
        self._player = Player(shipped_tapes(), clock.now())
        self._lock = threading.Lock()

    def now(self) -> datetime:
        return clock.now()

    def user(self) -> str:
        return "demo"

    def get(self, kind: Kind, namespace: str, name: str) -> bytes | None:
        if kind is Kind.NAMESPACE:
            return b'{"metadata": {"name": "%s"}}' % name.encode() if self.names(Kind.WORKFLOW, name) else None
        if raw := controller_objects(self.now()).get((kind, namespace, name)):
            return raw
        with self._present() as store:
            return next((entry.event.raw for entry in store.select(Selection(kind, namespace, name=name))), None)

    def names(self, kind: Kind, namespace: str) -> list[str]:
        with self._present() as store:
            return [entry.key[2] for entry in store.select(Selection(kind, namespace))]

    def places(self, kind: Kind, namespace: str) -> list[tuple[str, str]]:
        with self._present() as store:
            keys = [*controller_objects(self.now()), *(entry.key for entry in store.select(Selection(kind, namespace)))]
        return [key[1:] for key in keys if key[0] is kind and namespace in ("", key[1])]

    def list(self, kind: Kind, namespace: str, labels: str = "", parse: Parse = bytes) -> Listing:
        with self._present() as store:
            entries = store.select(Selection(kind, namespace, labels))
            return Listing([parse(entry.event.raw) for entry in entries], str(store.version))

    def list_cached(self, kind: Kind, namespace: str, query: Query, parse: Parse = bytes) -> Listing:
        raise NotFoundError("The demo has no cache.")

    def check(self, kind: Kind, namespace: str) -> None:
        """The recordings refuse nothing."""

    def watch(
        self, kind: Kind, namespace: str, version: str, labels: str = "", name: str = "", seconds: int = 0
    ) -> Iterator[Event]:
        selection = Selection(kind, namespace, labels, name)
        seen = int(version or 0)
        ends = clock.monotonic() + (seconds or _WATCH_SECONDS)
        while True:
            with self._present() as store:
                if seen:
                    events = store.changes(selection, after=seen)
                else:  # as on a real server, version 0 begins with what there is
                    events = [replace(entry.event, type="ADDED") for entry in store.select(selection)]
                seen = store.version
            yield from events
            if clock.monotonic() >= ends:
                break
            clock.sleep(_POLL_SECONDS)
        yield Event("BOOKMARK", b"{}", str(seen))

    def events(self, namespace: str, fields: str, most: int) -> Listing:
        return Listing([], "")

    def add_event(self, namespace: str, event: Json) -> None:
        """The recordings take none."""

    def log(self, query: LogQuery) -> Stream:
        raise NotFoundError("The demo's recordings hold no logs.")

    def pod_metrics(self, namespace: str, name: str) -> bytes:
        raise NotFoundError("The demo has no metrics API.")

    def allows(self, access: Access, subject: Subject | None = None) -> bool:
        return True

    def obstacle(self, plan: Plan) -> str:
        with self._present():
            playback = self._playback_for(plan)
        if not (playback and plan.name in _recorded(playback)):
            return _no_recording(plan, playback)
        image = playback.tape.header.image if plan.name == CORRECT_IMAGE else ""
        if [plan.params[name] for name in _CHANGES if plan.params.get(name)] != [image] * bool(image):
            return f"The demo has this on record only with {f'the image {image}' if image else 'nothing changed'}."
        return ""

    def write(self, write: Write, plan: Plan, confirm: Callable[[], None]) -> None:
        confirm()
        with self._present():
            playback = self._playback_for(plan)
            if playback and plan.name in _recorded(playback):
                playback.cue(plan.name, self.now())
                return
        # The segment that an action's first write began holds its later ones too. A later step has no goal.
        if not plan.goal:
            self._await_change(write)
        elif write == plan.writes[0]:
            raise ForbiddenError(_no_recording(plan, playback))

    def _await_change(self, write: Write) -> None:
        """A later step of an action would otherwise be sent again and again until the tape has caught up."""
        before = self.get(write.kind, write.namespace, write.name)
        deadline = clock.monotonic() + _WATCH_SECONDS
        while before and before == self.get(write.kind, write.namespace, write.name) and clock.monotonic() < deadline:
            clock.sleep(_POLL_SECONDS)

    def _playback_for(self, plan: Plan) -> Playback | None:
        found = (self._player.showing((write.kind, write.namespace, write.name)) for write in plan.writes)
        return next(filter(None, found), None)

    @contextmanager
    def _present(self) -> Iterator[Store]:
        with self._lock:
            self._player.advance(self.now())
            yield self._player.store


def _recorded(playback: Playback | None) -> list[str]:
    return playback.tape.actions_after(playback.played) if playback else []


def _no_recording(plan: Plan, playback: Playback | None) -> str:
    others = f" Here it can play {listed(recorded)}." if (recorded := _recorded(playback)) else ""
    return f'The demo has no recording of "{plan.title}" for this workflow; on a real cluster it would run.{others}'
