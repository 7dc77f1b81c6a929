"""Keeping up with one kind of object: list, then watch, and list again when history is lost."""

import random
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from reconciler.argo import Kind
from reconciler.cluster.errors import BrokenWatchError, ClusterError, ForbiddenError, NotFoundError
from reconciler.cluster.interface import Cluster, Event, Parse
from reconciler.cluster.reading import SELECTORS
from reconciler.utils import clock

_LONGEST_PAUSE = 8.0
_POLL_SECONDS = 30.0  # for what may not be watched, or may not be read yet
_HEALTHY_WATCH_SECONDS = 2.0


@dataclass(frozen=True)
class Listed:
    items: list[Any]
    began_at: datetime


Update = Listed | Event | ClusterError


def follow(
    cluster: Cluster,
    kind: Kind,
    namespace: str,
    stop: threading.Event,
    parse: Parse = bytes,
    on_quiet: Callable[[], None] = lambda: None,
) -> Iterator[Update]:
    """After an error, what was seen can no longer be trusted, and the next update is a whole list.

    `on_quiet` is called when the server shows that there is nothing more to tell.
    """
    failures = 0
    while not stop.is_set():
        began = clock.monotonic()
        try:
            began_at = clock.now()
            listing = cluster.list(kind, namespace, SELECTORS.get(kind, ""), parse)
        except ClusterError as error:
            yield error
            lasting = isinstance(error, ForbiddenError | NotFoundError) and kind is not Kind.WORKFLOW
            pause = _POLL_SECONDS if lasting else _backoff(failures)
        else:
            yield Listed(listing.items, began_at)
            version = listing.version
            del listing  # or its items would stay in memory for as long as the watch lasts
            try:
                yield from _changes(cluster, kind, namespace, version, stop, on_quiet)
                return
            except ForbiddenError:
                pause = _POLL_SECONDS / 2  # often enough not to count as stale
            except ClusterError:  # the list that follows either fixes it, or says what is wrong
                failures = 0 if clock.monotonic() - began > _POLL_SECONDS else failures
                pause = _backoff(failures)
        failures += 1
        clock.wait(stop, pause)


def _changes(
    cluster: Cluster, kind: Kind, namespace: str, version: str, stop: threading.Event, on_quiet: Callable[[], None]
) -> Iterator[Event]:
    has_just_broken = False
    while not stop.is_set():
        began = clock.monotonic()
        try:
            for event in cluster.watch(kind, namespace, version, SELECTORS.get(kind, "")):
                if stop.is_set():
                    return
                version = event.version or version
                has_just_broken = False
                if event.type in ("ADDED", "MODIFIED", "DELETED"):
                    yield event
            has_just_broken = False
            on_quiet()
        except BrokenWatchError:
            # The server did accept it, so it can go on from where it was. Twice in quick succession is a fault.
            if has_just_broken and clock.monotonic() - began < _HEALTHY_WATCH_SECONDS:
                raise
            has_just_broken = True
        if clock.monotonic() - began < _HEALTHY_WATCH_SECONDS:
            clock.wait(stop, 1)


def _backoff(failures: int) -> float:
    return min(_LONGEST_PAUSE, 0.25 * 2.0 ** min(failures, 10)) * random.uniform(0.8, 1.2)
