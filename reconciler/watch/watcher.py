"""Keeping the mirror of one namespace, or of all, current for as long as this process holds its lease."""

import itertools
import logging
import queue
import threading
from collections.abc import Collection
from contextlib import closing, suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import islice

from django.db import InterfaceError, OperationalError, close_old_connections, connection

from reconciler.argo import Kind, Name, Run
from reconciler.cluster import WATCHED, Briefs, ClusterError, Event, Listed, follow
from reconciler.crons import recording
from reconciler.db.loops import repeat
from reconciler.db.transactions import ClaimLostError, fenced
from reconciler.history import learning
from reconciler.mirror import mirror, orphans
from reconciler.mirror.log_tails import TailKeeper
from reconciler.models import CLOCK, UNSTORED, Coverage, Lease, Revision, Workflow, exclusive
from reconciler.rules import Diagnosis, diagnose, diagnose_together
from reconciler.targets.target import Target
from reconciler.utils import clock, count, format_duration, return_freed_memory
from reconciler.watch.cache import packed
from reconciler.watch.lookups import LookUps
from reconciler.watch.schedule import NextLooks
from reconciler.watch.view import Change, View

log = logging.getLogger(__name__)

RENEW_SECONDS = 4.0
MOST_QUEUED = 20_000  # beyond that the watches wait, and the API server keeps their place
_HUNG_SECONDS = 120  # without progress for this long, it lets another process take over
_GATHER_SECONDS = 0.05
_ORPHANS_SECONDS = 10.0
_LEARNING_SECONDS = 2.0
_CRONS_SECONDS = 10.0
_ACTIVITY_SECONDS = 0.5  # what takes longer to read is there at the next look
_HEALTHY_AT_ONCE = 5
_CLOCKS_AGREE = timedelta(minutes=1)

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
        self._tails = TailKeeper(target)
        self._done = threading.Event()
        self._updates: queue.Queue[_Update] = queue.Queue(MOST_QUEUED)
        self._heard_at: dict[Kind, datetime] = {}
        self._backlog: dict[Name, None] = {}  # in order; after a list, taken a batch at a time between the changes
        self._is_catching_up = True
        self._due: list[Name] = []
        self._due_healthy: list[Name] = []
        self._due_found_at = self._orphans_judged_at = self._reported_at = float("-inf")
        self._incidents_checked_at = clock.monotonic()
        self._reported: object = None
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
                    self._store_crons()
                    self._store_orphans()
                    self._check_incidents()
                self._report()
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
        self._target.watched.lend(None)

    def _lend_runs(self) -> None:
        """Only a watcher of all namespaces sees every run that a lock can concern."""
        is_whole = self._view.can_be_judged and not self._namespace
        self._target.watched.lend(Briefs(self._view.inventory.fleet.runs) if is_whole else None)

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
                is_resting = self._view.can_be_judged and self._due_healthy
                updates.append(self._updates.get(timeout=clock.real_seconds(_GATHER_SECONDS / 2 if is_resting else 1)))
                clock.sleep(_GATHER_SECONDS)
        for kind, update, at in updates + [self._updates.get_nowait() for _ in range(self._updates.qsize())]:
            self._heard_at[kind] = at
            if update is not None:
                self._view.apply(kind, update)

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
        names += self._next_due(now, most_healthy=max(_HEALTHY_AT_ONCE, len(names)))
        self._backlog |= dict.fromkeys(names)  # each stays there until it has been stored
        for start in range(0, len(names), mirror.BATCH):
            self._judge(dict.fromkeys(names[start : start + mirror.BATCH]), now)
        view.departed_pods.clear()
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
        with self._view.opened(taken) as present:
            self._target.timings.fill(self._view.inventory, present, seconds=0)
            calm = {name for name in present if self._next_looks.put_off(name, self._view.inventory.case(name), now)}
        return urgent + [name for name in taken if name not in calm]

    def _judge(self, names: Collection[Name], now: datetime) -> None:
        read_at = clock.now()
        self._progressed_at = clock.monotonic()
        with self._view.opened(names) as present:
            self._look_ups.refresh(present)
            self._target.timings.fill(self._view.inventory, present, _ACTIVITY_SECONDS)
            diagnoses = diagnose_together(self._view.inventory, present, self._view.case, now, self._target.grace)
        self._record(diagnoses, read_at)
        for name in names:
            self._backlog.pop(name, None)
            self._next_looks.drop(name)
        self._tails.offer(diagnosis.case for diagnosis in diagnoses)
        for diagnosis in diagnoses:
            self._next_looks.note(diagnosis, now)

    def _record(self, diagnoses: list[Diagnosis], read_at: datetime) -> None:
        """Store them together. If that fails through the fault of one run, store the others."""
        try:
            mirror.record(self._target.cluster_id, diagnoses, read_at, self._view.departed_pods)
            self._unstored -= {diagnosis.case.workflow.key for diagnosis in diagnoses}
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
        for start in range(0, len(names), mirror.BATCH):
            self._judge(dict.fromkeys(names[start : start + mirror.BATCH]), self._target.cluster.now())

    def _store_orphans(self) -> None:
        if clock.monotonic() - self._orphans_judged_at > _ORPHANS_SECONDS and Kind.POD not in self._view.faults:
            self._orphans_judged_at = clock.monotonic()
            left = [diagnose(case, self._target.cluster.now(), self._target.grace) for case in self._view.orphans()]
            self._record(left, clock.now())
            orphans.clear(
                self._target.cluster_id, self._namespace, but={diagnosis.case.workflow.meta.uid for diagnosis in left}
            )

    def _check_incidents(self) -> None:
        """A pass beside this watcher can open an incident from a reading that was already old."""
        if clock.monotonic() - self._incidents_checked_at > _ORPHANS_SECONDS:
            self._incidents_checked_at = clock.monotonic()
            stuck = Workflow.objects.within(self._target.cluster_id, self._namespace).live().exclude(stuck_kind="")
            names = stuck.values_list("namespace", "name")
            self._backlog |= dict.fromkeys(name for name in names if not self._next_looks.is_troubled(name))
            self._unstored &= self._view.uids.keys()
            self._backlog |= dict.fromkeys(self._unstored)

    def _report(self) -> None:
        """Say how fresh the mirror is: no more than its watches are known to be alive."""
        faults: dict[str, str] = {
            kind: str(fault) for kind, fault in self._view.faults.items()
        } | self._about_the_clock()
        if self._unstored:
            faults[UNSTORED] = (
                f"{count(len(self._unstored), 'workflow')} could not be stored, and may be stuck; see the log."
            )
        is_current = self._view.can_be_judged and not self._is_catching_up
        is_news = (faults, is_current) != self._reported
        if not is_news and clock.monotonic() - self._reported_at < RENEW_SECONDS:
            return
        row = Coverage.objects.filter(pk=self._lease.coverage)
        with exclusive():
            if problem := faults.get(Kind.WORKFLOW):
                row.update(problem=problem)
            elif is_current:
                heard_at = min(self._heard_at[kind] for kind in (Kind.WORKFLOW, Kind.POD) if kind not in faults)
                row.update(problem="", fresh_at=heard_at, gaps=faults)
            if is_news:
                Revision.advance()
        self._reported = (faults, is_current)
        self._reported_at = clock.monotonic()

    def _about_the_clock(self) -> dict[str, str]:
        ahead = timedelta(minutes=round((clock.now() - self._target.cluster.now()) / _CLOCKS_AGREE))
        how = f"{format_duration(abs(ahead))} {'ahead of' if ahead > timedelta() else 'behind'}"
        text = f"Refloat's clock is {how} the cluster's. It judges by the cluster's, but the times shown can be off."
        return {CLOCK: text} if ahead else {}


def _turn_of(run: Run | None) -> tuple[bool, bool]:
    """Unfinished runs first, and among them the holders of locks before those that queue behind them."""
    return (run.is_completed, bool(run.waits) or run.is_postponed) if run else (False, False)
