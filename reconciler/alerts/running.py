"""Alerts in a single pass, and in a daemon. Each receiver has a thread of its own, so a slow one holds up no other."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import connection

from reconciler.alerts import outbox, raising
from reconciler.db.loops import repeat
from reconciler.models import Alert, Revision
from reconciler.policy.policy import Receiver
from reconciler.targets.target import Target
from reconciler.utils import clock, count

log = logging.getLogger(__name__)

SECONDS_IN_A_PASS = 20  # after which no further alert is begun
_SECONDS_BETWEEN_UPDATES = 30
_SECONDS_BETWEEN_PRUNINGS = 3600


def alert_once(target: Target, context: str | None = None) -> list[str]:
    """Returns a sentence for each receiver that is left with a backlog."""
    names = _names(target)
    raising.raise_alerts(target, context)
    raising.update_alerts(target, context)
    outbox.prune(target.cluster_id, names)
    deadline = clock.monotonic() + SECONDS_IN_A_PASS
    couriers = _Couriers(target, lambda: clock.monotonic() < deadline, is_logged=False)
    couriers.dispatch()
    couriers.join(None)
    return [
        f"{count(size, 'alert')} for {name} {'is' if size == 1 else 'are'} still waiting. "
        + (error if name in names else "The policy no longer has that receiver.")
        for name, (size, _, error) in Alert.objects.filter(cluster=target.cluster_id).backlogs().items()
    ]


@contextmanager
def alerting(target: Target, context: str | None = None) -> Iterator[None]:
    stop = threading.Event()
    couriers = _Couriers(target, lambda: not stop.is_set(), is_logged=True)
    seen: object = None
    pruned_at = updated_at = float("-inf")

    def step() -> None:
        nonlocal seen, pruned_at, updated_at
        try:
            if (state := (Revision.current(), target.policy.current)) != seen:
                raising.raise_alerts(target, context)
                seen = state
            if clock.monotonic() - updated_at > _SECONDS_BETWEEN_UPDATES:
                updated_at = clock.monotonic()
                raising.update_alerts(target, context)
        finally:
            couriers.dispatch()
        if clock.monotonic() - pruned_at > _SECONDS_BETWEEN_PRUNINGS:
            outbox.prune(target.cluster_id, _names(target))
            pruned_at = clock.monotonic()

    thread = threading.Thread(target=repeat, args=(step, stop), name="alerts", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(1)
        couriers.join(1)  # one that is cut short is sent again when its claim expires


def _names(target: Target) -> list[str]:
    return [receiver.name for receiver in target.policy.current.receivers]


class _Couriers:
    def __init__(self, target: Target, may_go_on: Callable[[], bool], is_logged: bool) -> None:
        self._target = target
        self._may_go_on = may_go_on
        self._is_logged = is_logged
        self._threads: dict[str, threading.Thread] = {}

    def dispatch(self) -> None:
        if not self._target.policy.current.receivers:
            return
        wanted = set(outbox.due(self._target.cluster_id).values_list("receiver", flat=True).distinct())
        idle = wanted - {name for name, thread in self._threads.items() if thread.is_alive()}
        for receiver in self._target.policy.current.receivers:
            if receiver.name in idle:
                thread = threading.Thread(target=self._deliver, args=(receiver,), daemon=True)
                thread.start()
                self._threads[receiver.name] = thread

    def join(self, seconds: float | None) -> None:
        for thread in list(self._threads.values()):
            thread.join(seconds)

    def _deliver(self, receiver: Receiver) -> None:
        try:
            if (error := outbox.deliver(self._target.cluster_id, receiver, self._may_go_on)) and self._is_logged:
                log.warning("An alert for %s will be tried again. %s", receiver.name, error)
        except Exception:
            log.exception("Delivering alerts to %s failed, and will be tried again", receiver.name)
        finally:
            connection.close()
