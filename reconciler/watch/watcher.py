"""Keeping the mirror of one namespace, or of all, current for as long as this process holds its lease."""

import itertools
import logging
import queue
import threading
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from functools import partial
from itertools import islice

from django.db import InterfaceError, OperationalError, close_old_connections, connection

from reconciler.argo import Kind, Name, Run
from reconciler.cluster import WATCHED, ClusterError, Event, Listed, Watched, follow
from reconciler.crons import recording
from reconciler.db.loops import repeat
from reconciler.db.transactions import ClaimLostError, fenced
from reconciler.history import learning
from reconciler.mirror import mirror, orphans
from reconciler.mirror.log_tails import TailKeeper
from reconciler.models import Lease, Revision, Workflow
from reconciler.rules import Diagnosis, diagnose, diagnose_together
from reconciler.targets.target import Target
from reconciler.utils import clock, return_freed_memory
from reconciler.watch.cache import packed
from reconciler.watch.large_runs import LargeRuns
from reconciler.watch.lookups import LookUps
from reconciler.watch.reporting import RENEW_SECONDS, Reporter
from reconciler.watch.schedule import NextLooks
from reconciler.watch.view import Change, View
from reconciler.watch.waking import Alarms

log = logging.getLogger(__name__)

MOST_QUEUED = 20_000  # beyond that the watches wait, and the API server keeps their place
_HUNG_SECONDS = 120  # without progress for this long, it lets another process take over
_GATHER_SECONDS = 0.05
_LULLS = 5
_ORPHANS_SECONDS = 10.0
_LEARNING_SECONDS = 2.0
_CRONS_SECONDS = 10.0
_ACTIVITY_SECONDS = 0.5  # what takes longer to read is there at the next look
_LOOKS_AT_ONCE = 25

_DATABASE_FAULTS = (OperationalError, InterfaceError)  # locked, full or out of reach

_Update = tuple[Kind, Change | Listed | ClusterError | None, datetime]  # None says only that the watch is alive


def watch(target: Target, namespace: str, holder: str, stop: threading.Event) -> None:
    """Until `stop` is set, mirror the namespace, or stand by while another process does."""
    while not stop.is_set():
        try:
            close_old_connections()
            lease = Lease(target.coverage(namespace).pk, holder)
            if lease.take():
                try:
                    with fenced(lease.renew), closing(Watcher(target, namespace, lease)) as watcher:
                        watcher.run(stop)
                finally:
                    lease.release()
        except ClaimLostError:
            log.warning("Another process has taken over the mirror")
        except Exception:
            log.exception("The mirror stopped, and will start again")
        clock.wait(stop, 2)
    connection.close()


class Watcher:
    def __init__(self, target: Target, namespace: str, lease: Lease) -> None:
        self._target = target
        self._namespace = namespace
        self._lease = lease
        self._view = View(namespace, target.settings, target.cluster.now)
        self._look_ups = LookUps(target.cluster, self._view.inventory)
        self._next_looks = NextLooks(target.grace)
        self._alarms = Alarms(target.policy, self._view.inventory, self._look_ups, self._next_looks)
        self._large = LargeRuns()
        self._reporter = Reporter(target.cluster, lease.coverage, self._view)
        self._tails = TailKeeper(target)
        self._done = threading.Event()
        self._updates: queue.Queue[_Update] = queue.Queue(MOST_QUEUED)
        self._backlog: dict[Name, None] = {}  # in order; after a list, taken a batch at a time between the changes
        self._is_catching_up = True
        self._large_to_catch_up: set[Name] = set()
        self._due: list[Name] = []
        self._due_healthy: list[Name] = []
        self._due_found_at = self._orphans_judged_at = float("-inf")
        self._incidents_checked_at = clock.monotonic()
        self._checked_revision = -1
        self._progressed_at = clock.monotonic()
        self._unstored: set[Name] = set()
        self._changed_sources: set[str] = set()  # since the crons were last stored
        self._are_crons_stale = True
        self._crons_stored_at = float("-inf")
        self._watched_from = clock.now()
        self._turns = itertools.count()

    def run(self, stop: threading.Event) -> None:
        for kind in WATCHED:
            threading.Thread(target=self._follow, args=(kind,), name=f"watch {kind}", daemon=True).start()
        threading.Thread(target=repeat, args=(self._keep_lease, self._done), name="lease", daemon=True).start()
        while not stop.is_set():
            self._gather()
            self._lend_runs()
            try:
                if self._view.can_be_judged:
                    self._store_departures()
                    self._store_workflows()
                    self._store_large_runs()
                    self._store_crons()
                    self._store_orphans()
                    self._check_incidents()
                is_current = self._view.can_be_judged and not (self._is_catching_up or self._large_to_catch_up)
                self._reporter.report(is_current, len(self._unstored))
            except _DATABASE_FAULTS:  # what has been seen stays in the view, and is stored in a later round
                log.exception("The mirror could not be stored, and will be tried again")
                self._is_catching_up = True
                connection.close()
                clock.wait(stop, 2)

    def _keep_lease(self) -> float:
        """On a thread of its own, since one look-up in the cluster can take longer than the lease lasts."""
        if clock.monotonic() - self._progressed_at < _HUNG_SECONDS:
            self._lease.renew()
        return RENEW_SECONDS

    def close(self) -> None:
        self._done.set()
        self._tails.close()
        self._target.watched.lend(self._namespace, None)

    def _lend_runs(self) -> None:
        view = self._view
        seen = Watched(view.inventory.fleet, view.accounts) if view.can_be_judged else None
        self._target.watched.lend(self._namespace, seen)

    def _follow(self, kind: Kind) -> None:
        def put(update: Change | Listed | ClusterError | None = None) -> None:
            heard = (kind, update, clock.now())
            while not self._done.is_set():
                with suppress(queue.Full):
                    self._updates.put(heard, timeout=1)
                    break

        while not self._done.is_set():
            try:
                for event in follow(
                    self._target.cluster, kind, self._namespace, self._done, partial(packed, kind), put
                ):
                    put(Change(packed(kind, event.raw), event.type == "DELETED") if isinstance(event, Event) else event)
            except Exception as error:
                log.exception("Watching %s failed, and will start again", kind.plural)
                put(ClusterError(f"Watching {kind.plural} failed ({error}); see the log."))
                clock.wait(self._done, 5)

    def _gather(self) -> None:
        """Wait for a change, then take in those that follow closely, so that they are stored together."""
        self._progressed_at = clock.monotonic()
        updates = []
        if not (self._view.can_be_judged and (self._backlog or self._due)):
            with suppress(queue.Empty):
                is_resting = self._view.can_be_judged and (self._due_healthy or self._large.unstored)
                updates.append(self._updates.get(timeout=clock.real_seconds(_GATHER_SECONDS / 2 if is_resting else 1)))
                self._await_a_lull()
        for kind, update, at in updates + [self._updates.get_nowait() for _ in range(self._updates.qsize())]:
            self._reporter.heard_at[kind] = at
            if update is not None:
                self._view.apply(kind, update)
        self._view.pack()

    def _await_a_lull(self) -> None:
        for _ in range(_LULLS):
            queued = self._updates.qsize()
            clock.sleep(_GATHER_SECONDS / _LULLS)
            if self._updates.qsize() == queued:
                return

    def _store_departures(self) -> None:
        cluster_id = self._target.cluster_id
        view = self._view
        if view.deleted:
            self._record([Diagnosis(case) for case in view.deleted], clock.now())
            self._unstored -= {case.workflow.key for case in view.deleted}
            mirror.mark_gone(cluster_id, [case.workflow.meta.uid for case in view.deleted])
            view.deleted.clear()
        if view.relisted_at:
            # `mark_missing` spares what was stored after the list began, which this watcher may have done itself.
            mirror.mark_gone(cluster_id, view.vanished, unseen=True)
            mirror.mark_missing(cluster_id, self._namespace, view.uids.values(), view.relisted_at)
            for uid in view.vanished:
                view.departed_pods.pop(uid, None)
            view.vanished = set()
            self._watched_from = view.relisted_at
            view.relisted_at = None
            self._is_catching_up = True

    def _store_workflows(self) -> None:
        view = self._view
        now = self._target.cluster.now()
        if view.is_picture_new:
            return_freed_memory()
        if self._look_ups.have_settings_changed() or view.is_picture_new:
            runs = view.inventory.fleet.runs
            waiting = view.relisted.union(self._next_looks.unsettled)
            self._backlog |= dict.fromkeys(sorted(waiting, key=lambda name: _turn_of(runs.get(name))))
        if view.changed_sources:
            self._backlog |= dict.fromkeys(self._next_looks.using(view.changed_sources))
        names = list(view.changed.union(islice(self._backlog, mirror.BATCH)))
        self._changed_sources |= view.changed_sources
        self._are_crons_stale |= view.is_picture_new
        view.changed = set()
        view.relisted = set()
        view.changed_sources = set()
        view.is_picture_new = False
        self._alarms.ring(now)
        names += self._next_due(now, most_healthy=max(_LOOKS_AT_ONCE, len(names)))
        self._backlog |= dict.fromkeys(names)  # each stays there until it has been stored
        self._judge(names, now)
        self._is_catching_up &= bool(self._backlog)

    def _next_due(self, now: datetime, most_healthy: int) -> list[Name]:
        """After a list, thousands fall due together. A few are taken at a time, or pages would wait for them."""
        if clock.monotonic() - self._due_found_at >= 1:
            troubled, healthy = self._next_looks.due(now)
            self._due = self._due or troubled
            self._due_healthy = self._due_healthy or healthy
            self._due_found_at = clock.monotonic()
        urgent = self._due[: mirror.BATCH]
        taken = self._due_healthy[: min(most_healthy, mirror.BATCH)]
        del self._due[: len(urgent)], self._due_healthy[: len(taken)]
        due = urgent + taken
        with self._opened([name for name in due if name not in self._view.large], seconds=0) as present:
            asleep = {name for name in present if self._next_looks.put_off(self._view.case(name), now)}
        return [name for name in due if name not in asleep]

    @contextmanager
    def _opened(self, names: Collection[Name], seconds: float = _ACTIVITY_SECONDS) -> Iterator[list[Name]]:
        """Those that are still in the cluster, with all that they are judged by."""
        self._progressed_at = clock.monotonic()
        with self._view.opened(names) as present:
            if present:
                self._look_ups.refresh(present)
                self._target.timings.fill(self._view.inventory, present, seconds)
            yield present

    def _judge(self, names: list[Name], now: datetime) -> None:
        large = self._view.large.intersection(names)
        self._large.add(large)
        self._large_to_catch_up |= large if self._is_catching_up else set()
        self._take_off(large)
        small = list(dict.fromkeys(name for name in names if name not in large))
        for start in range(0, len(small), mirror.BATCH):
            batch = small[start : start + mirror.BATCH]
            read_at = clock.now()
            with self._opened(batch) as present:
                diagnoses = diagnose_together(self._view.inventory, present, self._view.case, now, self._target.grace)
            self._record(diagnoses, read_at)
            self._take_off(batch)
            self._follow_up(diagnoses, now)

    def _take_off(self, names: Collection[Name]) -> None:
        for name in names:
            self._backlog.pop(name, None)
            self._next_looks.drop(name)

    def _follow_up(self, diagnoses: list[Diagnosis], now: datetime) -> None:
        self._tails.offer(diagnosis.case for diagnosis in diagnoses)
        for diagnosis in diagnoses:
            self._next_looks.note(diagnosis, now, is_large=diagnosis.case.workflow.key in self._view.large)

    def _store_large_runs(self) -> None:
        view = self._view
        now = self._target.cluster.now()
        if judged := self._large.finished():
            workflow = judged.diagnosis.case.workflow
            if view.uids.get(workflow.key) == workflow.meta.uid:
                self._record([judged.diagnosis], judged.read_at)
                view.inventory.set_stalled(workflow.key, judged.diagnosis.stalled_since)
                self._follow_up([judged.diagnosis], now)
            self._large_to_catch_up.discard(workflow.key)
            self._large.done(judged)
        if name := self._large.is_ready_for():
            with self._opened([name]) as present:
                judge = partial(diagnose, view.case(name), now, self._target.grace) if present else None
                self._large.start(name, judge)
        self._large_to_catch_up &= self._large.unstored

    def _record(self, diagnoses: list[Diagnosis], read_at: datetime) -> None:
        """Store them together. If that fails through the fault of one run, store the others."""
        try:
            mirror.record(self._target.cluster_id, diagnoses, read_at, self._view.departed_pods)
            self._unstored -= {diagnosis.case.workflow.key for diagnosis in diagnoses}
            for diagnosis in diagnoses:
                self._view.departed_pods.pop(diagnosis.case.workflow.meta.uid, None)
        except (ClaimLostError, *_DATABASE_FAULTS):
            raise
        except Exception:
            if len(diagnoses) > 1:
                for diagnosis in diagnoses:
                    self._record([diagnosis], read_at)
            elif (name := diagnoses[0].case.workflow.key) not in self._unstored:
                log.exception("%s/%s could not be stored", *name)
                self._unstored.add(name)

    def _store_crons(self) -> None:
        """After the runs, which tell what became of each tick."""
        pause = 1 if self._changed_sources or self._are_crons_stale else _CRONS_SECONDS
        if self._is_catching_up or clock.monotonic() - self._crons_stored_at < pause:
            return
        if self._crons_stored_at == float("-inf"):
            self._judge_by_new_history()
        changed = None if self._are_crons_stale else self._changed_sources
        fleet = self._view.inventory.fleet
        recording.record_all(
            self._target, self._namespace, fleet, clock.now(), changed, self._watched_from, next(self._turns)
        )
        self._changed_sources = set()
        self._are_crons_stale = False
        self._crons_stored_at = clock.monotonic()

    def _judge_by_new_history(self) -> None:
        """On a first start, runs were judged before anything was learnt. A cron must not be told before its holder."""
        learning.learn(_LEARNING_SECONDS)
        running = Workflow.objects.within(self._target.cluster_id, self._namespace).live().filter(finished_at=None)
        names = list(
            running.filter(series__in=self._target.timings.refresh_baselines()).values_list("namespace", "name")
        )
        self._judge(names, self._target.cluster.now())

    def _store_orphans(self) -> None:
        if clock.monotonic() - self._orphans_judged_at > _ORPHANS_SECONDS and Kind.POD not in self._view.faults:
            self._orphans_judged_at = clock.monotonic()
            left = [diagnose(case, self._target.cluster.now(), self._target.grace) for case in self._view.orphans()]
            self._record(left, clock.now())
            orphans.clear(
                self._target.cluster_id, self._namespace, but={diagnosis.case.workflow.meta.uid for diagnosis in left}
            )

    def _check_incidents(self) -> None:
        """A pass beside this watcher can open or close an incident from a reading that was already old."""
        if clock.monotonic() - self._incidents_checked_at > _ORPHANS_SECONDS:
            self._incidents_checked_at = clock.monotonic()
            if (revision := Revision.current()) != self._checked_revision:
                live = Workflow.objects.within(self._target.cluster_id, self._namespace).live()
                if live.count() > len(self._view.uids):  # a restored backup has runs that have left since
                    mirror.mark_missing(
                        self._target.cluster_id, self._namespace, self._view.uids.values(), self._watched_from
                    )
                stuck = set(live.exclude(stuck_kind="").values_list("namespace", "name"))
                disputed = {name for name in stuck if not self._next_looks.is_troubled(name)}
                self._backlog |= dict.fromkeys((disputed | (self._next_looks.stuck - stuck)) - self._large.unstored)
                self._checked_revision = revision
            self._unstored &= self._view.uids.keys()
            self._backlog |= dict.fromkeys(self._unstored)


def _turn_of(run: Run | None) -> tuple[bool, bool]:
    """Unfinished runs first, and among them the holders of locks before those that queue behind them."""
    return (run.is_completed, bool(run.waits) or run.is_postponed) if run else (False, False)
