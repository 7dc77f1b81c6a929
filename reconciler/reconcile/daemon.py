"""The threads behind `serve` and `reconcile --watch`."""

import logging
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta

from django.db import Error
from django.db.models import Q

from reconciler import Door
from reconciler.actions.takeover import settle_abandoned
from reconciler.automation.repairs import repair_due
from reconciler.automation.supervision import announce_repairs, next_review, supervise
from reconciler.bulk import batches
from reconciler.db import loops, transactions
from reconciler.history.learning import last_learnt
from reconciler.incidents import failing
from reconciler.models import Coverage, Lease, Revision, exclusive
from reconciler.monitoring.readiness import is_view_stale
from reconciler.targets.target import Target
from reconciler.utils import clock
from reconciler.watch.reporting import RENEW_SECONDS
from reconciler.watch.watcher import watch

log = logging.getLogger(__name__)

_ANNOUNCE_SECONDS = 10
_TICK_SECONDS = 2
_REST = 5  # times as long as a review took, so that pages stay quick in a storm
_FAILURES_SECONDS = 5
_QUIET_FAILURES_SECONDS = 60
_FIRST_LIST_SECONDS = 60
_BETWEEN_FULL_PASSES = timedelta(minutes=1)


@contextmanager
def running(target: Target, most_repairs: int | None, takes_requests: bool = False) -> Iterator[None]:
    """Mirror the cluster in the background, and repair up to `most_repairs` workflows a pass. None is the policy's."""
    stop = threading.Event()
    holder = secrets.token_hex(8)
    loop = RepairLoop(target, most_repairs, holder, takes_requests)
    watchers = [
        threading.Thread(target=watch, args=(target, namespace, holder, stop), daemon=True)
        for namespace in target.namespaces
    ]
    # Apart, since a repair can take minutes to verify, and verdicts must stay current meanwhile.
    others = [
        threading.Thread(target=loops.repeat, args=(step, stop), daemon=True)
        for step in (loop.take_turns, loop.review, loop.repair)
    ]
    for thread in [*watchers, *others]:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in watchers:
            thread.join(5)  # time to give up the lease, so that the next process need not wait for it
        for thread in others:
            thread.join(0.5)  # a repair that is cut short is settled by the next process
        with suppress(Error):
            loop.hand_over()


class RepairLoop:
    def __init__(self, target: Target, most_repairs: int | None, holder: str, takes_requests: bool = False) -> None:
        # It resumes only those actions that it could have been asked for.
        self._resumes = set(Door) if most_repairs != 0 else {Door.PAGE, Door.API} if takes_requests else set()
        self._target = target
        self._most_repairs = most_repairs
        self._holder = holder
        self._turns: dict[str, Lease] = {}  # by namespace, where it is this process that repairs
        self._began_at = clock.monotonic()
        self._reviewed: object = None
        self._review_due_at = self._announced_at = float("-inf")
        self._policy = (target.policy.current, target.policy.problem)
        self._is_any_due = False
        self._failures_due_at = float("-inf")
        self._failures_reviewed: tuple[float, object] = (float("-inf"), None)

    def take_turns(self) -> float:
        if self._most_repairs != 0:
            leases = {
                namespace: Lease(self._target.coverage(namespace).pk, self._holder, is_for_repairs=True)
                for namespace in self._target.namespaces
            }
            turns = {namespace: lease for namespace, lease in leases.items() if lease.take()}
            if self._turns.keys() - turns.keys():
                log.warning("Another process has taken over the repairs")
            self._turns = turns
        return RENEW_SECONDS

    def hand_over(self) -> None:
        for lease in self._turns.values():
            lease.release()

    def review(self) -> float | None:
        target = self._target
        now = clock.monotonic()
        is_settled = target.policy.refresh()
        is_stale = is_view_stale(target)
        if (policy := (target.policy.current, target.policy.problem)) != self._policy:
            self._policy = policy
            with exclusive():
                Revision.advance()  # pages show it
        if not is_settled or (is_stale and now - self._began_at < _FIRST_LIST_SECONDS):
            return None
        if not self._is_on_duty():
            return None
        if now > self._failures_due_at:
            self._review_failures()
        state = (Revision.current(), is_stale, list(self._turns))
        is_due = state != self._reviewed or now > self._review_due_at
        with transactions.fenced(self._is_on_duty):
            if self._turns and (is_due or now - self._announced_at > _ANNOUNCE_SECONDS):
                announce_repairs(target, is_daemon=True)
                self._announced_at = now
            if not is_due:
                return None
            began = time.thread_time()
            self._is_any_due = bool(supervise(target, is_stale))
        self._reviewed = state
        self._review_due_at = now + next_review(target).total_seconds()
        return max(_TICK_SECONDS, _REST * (time.thread_time() - began))

    def _review_failures(self) -> None:
        """When a run has ended, and otherwise now and then, since time alone closes an incident too."""
        began = clock.monotonic()
        state = (last_learnt(), self._policy)
        if state != self._failures_reviewed[1] or began - self._failures_reviewed[0] > _QUIET_FAILURES_SECONDS:
            failing.review(self._target)
            self._failures_reviewed = (began, state)
        self._failures_due_at = clock.monotonic() + _FAILURES_SECONDS

    def _is_on_duty(self) -> bool:
        return Coverage.objects.filter(Q(holder=self._holder) | Q(repairer=self._holder)).exists()

    def repair(self) -> float | None:
        turns = self._turns
        if self._is_on_duty():
            batches.end_abandoned()
            settle_abandoned(self._target, leaves_events=self._most_repairs != 0, resumes=self._resumes)
        most = self._target.policy.current.brakes.per_pass if self._most_repairs is None else self._most_repairs
        if not (most and turns and self._is_any_due):
            return None
        with transactions.fenced(lambda: all(lease.renew() for lease in turns.values())):
            ours = replace(self._target, namespaces=list(turns))
            repairs = repair_due(ours, most, rest=_BETWEEN_FULL_PASSES, is_stale=lambda: is_view_stale(ours))
        for action in repairs.actions:
            log.info("%s on %s: %s. %s", action.name, action.workflow, action.get_outcome_display(), action.detail)
        for refusal in set(repairs.refusals):
            log.warning("%s", refusal)
        return _BETWEEN_FULL_PASSES.total_seconds() if repairs.attempted >= most else None
