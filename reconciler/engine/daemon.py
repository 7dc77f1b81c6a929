"""The threads behind `serve` and `reconcile --watch`."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import close_old_connections, connection

from reconciler.engine.target import Target
from reconciler.engine.unattended import repair_due
from reconciler.engine.verification import settle_abandoned
from reconciler.engine.watcher import watch
from reconciler.models import Coverage

log = logging.getLogger(__name__)

_TICK_SECONDS = 2
_SECONDS_BETWEEN_FULL_PASSES = 60


@contextmanager
def running(target: Target, most_repairs: int) -> Iterator[None]:
    """Mirror the cluster in the background, and repair up to `most_repairs` workflows a pass."""
    stop = threading.Event()
    watchers = [threading.Thread(target=watch, args=(target, each, stop), daemon=True) for each in target.namespaces]
    tender = threading.Thread(target=_tend, args=(target, most_repairs, stop), daemon=True)
    for thread in [*watchers, tender]:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in watchers:
            thread.join(5)  # time to give up the lease, so that the next process need not wait for it
        tender.join(1)  # a repair that is cut short is settled by the next process


def _tend(target: Target, most_repairs: int, stop: threading.Event) -> None:
    pause = _TICK_SECONDS
    while not stop.wait(pause):
        pause = _TICK_SECONDS
        try:
            close_old_connections()
            settle_abandoned(target)
            if most_repairs and _is_view_fresh(target):
                repairs = repair_due(target, most_repairs)
                for action in repairs.actions:
                    log.info(
                        "%s on %s: %s. %s", action.name, action.workflow, action.get_outcome_display(), action.detail
                    )
                for refusal in set(repairs.refusals):
                    log.warning("%s", refusal)
                if repairs.attempted >= most_repairs or repairs.refusals:
                    pause = _SECONDS_BETWEEN_FULL_PASSES
        except Exception:
            log.exception("A repair pass failed")
    connection.close()


def _is_view_fresh(target: Target) -> bool:
    return all(any(each.is_live for each in Coverage.objects.of(target.cluster_id, name)) for name in target.namespaces)
