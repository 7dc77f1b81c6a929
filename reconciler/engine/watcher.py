"""Keeping the mirror of one namespace, or of all, current for as long as this process holds its lease."""

import logging
import queue
import secrets
import threading
import time
from contextlib import suppress
from datetime import datetime, timedelta

from django.db import close_old_connections, connection
from django.utils import timezone

from reconciler.argo.fleet import Name
from reconciler.argo.kinds import Kind
from reconciler.argo.needs import is_settled
from reconciler.cluster.errors import ClusterError
from reconciler.cluster.following import Update, follow
from reconciler.cluster.reading import WATCHED
from reconciler.engine import mirror, remains
from reconciler.engine.log_tails import TailKeeper
from reconciler.engine.target import Target
from reconciler.engine.view import View
from reconciler.models import Coverage
from reconciler.rules.diagnosis import Diagnosis, diagnose

log = logging.getLogger(__name__)

_GATHER_SECONDS = 0.1
_RENEW_SECONDS = 4.0
_REMAINS_SECONDS = 10.0
_LOOK_AGAIN = timedelta(seconds=30)  # time alone, or a change in another run, can change a diagnosis


def watch(target: Target, namespace: str, stop: threading.Event) -> None:
    """Until `stop` is set, mirror the namespace, or stand by while another process does."""
    holder = secrets.token_hex(8)
    while not stop.is_set():
        try:
            close_old_connections()
            coverage = target.coverage(namespace)
            if coverage.hold(holder):
                try:
                    Watcher(target, coverage, holder).run(stop)
                finally:
                    coverage.release(holder)
        except Exception:
            log.exception("The mirror stopped, and will start again")
        stop.wait(2)
    connection.close()


class Watcher:
    def __init__(self, target: Target, coverage: Coverage, holder: str) -> None:
        self._target, self._coverage, self._holder = target, coverage, holder
        self._namespace = coverage.namespace
        self._view = View(coverage.namespace, target.settings)
        self._updates: queue.SimpleQueue[tuple[Kind, Update]] = queue.SimpleQueue()
        self._due: dict[Name, datetime] = {}
        self._remains_judged_at = float("-inf")
        self._reported: tuple[float, dict[Kind, str]] = (float("-inf"), {})

    def run(self, stop: threading.Event) -> None:
        done, tails = threading.Event(), TailKeeper(self._target)
        for kind in WATCHED:
            threading.Thread(target=self._follow, args=(kind, done), name=f"watch {kind}", daemon=True).start()
        try:
            while not stop.is_set():
                self._gather()
                if is_stored := self._view.can_be_judged:
                    self._store(tails)
                if not self._report(is_stored):
                    return
        finally:
            done.set()
            tails.close()

    def _follow(self, kind: Kind, done: threading.Event) -> None:
        while not done.is_set():
            try:
                for update in follow(self._target.cluster, kind, self._namespace, done):
                    self._updates.put((kind, update))
            except Exception as error:
                log.exception("Watching %s failed, and will start again", kind.plural)
                self._updates.put((kind, ClusterError(f"Watching {kind.plural} failed ({error}); see the log.")))
                done.wait(5)

    def _gather(self) -> None:
        """Wait for a change, then take in those that follow closely, so that they are stored together."""
        with suppress(queue.Empty):
            self._view.apply(*self._updates.get(timeout=1))
            time.sleep(_GATHER_SECONDS)
            for _ in range(self._updates.qsize()):
                self._view.apply(*self._updates.get_nowait())

    def _store(self, tails: TailKeeper) -> None:
        target, view, inventory = self._target, self._view, self._view.inventory
        now, read_at = target.cluster.now(), timezone.now()
        view.dirty.update(name for name, due in self._due.items() if due <= now)
        if view.deleted:
            mirror.record(target.cluster_id, [Diagnosis(case) for case in view.deleted], read_at, view.departed_pods)
            mirror.mark_gone(target.cluster_id, [case.workflow.meta.uid for case in view.deleted])
            view.deleted.clear()
        if view.relisted_at:
            # `mark_missing` spares what was stored after the list began, which this watcher may have done itself.
            mirror.mark_gone(target.cluster_id, view.vanished, unseen=True)
            mirror.mark_missing(target.cluster_id, self._namespace, view.present, view.relisted_at)
            view.vanished, view.relisted_at = set(), None
        for name in view.dirty:
            self._due.pop(name, None)
        names = sorted(view.dirty & inventory.workflows.keys())
        view.dirty.clear()
        for start in range(0, len(names), mirror.BATCH):
            view.look_up(target.cluster, names[start : start + mirror.BATCH])
            diagnoses = [
                diagnose(inventory.case(name), now, target.grace) for name in names[start : start + mirror.BATCH]
            ]
            mirror.record(target.cluster_id, diagnoses, read_at, view.departed_pods)
            tails.offer(each.case for each in diagnoses)
            for diagnosis in diagnoses:
                self._schedule(diagnosis, now)
            if start and not self._coverage.hold(self._holder):
                break
        view.departed_pods.clear()
        if time.monotonic() - self._remains_judged_at > _REMAINS_SECONDS and Kind.POD not in view.faults:
            self._remains_judged_at = time.monotonic()
            left = [diagnose(case, now, target.grace) for case in inventory.remains()]
            mirror.record(target.cluster_id, left, read_at)
            remains.clear(target.cluster_id, self._namespace, but={each.case.workflow.meta.uid for each in left})

    def _schedule(self, diagnosis: Diagnosis, now: datetime) -> None:
        case, workflow = diagnosis.case, diagnosis.case.workflow
        name = (workflow.namespace, workflow.name)
        awaits_nodes = workflow.is_offloaded and not workflow.nodes_known and self._target.settings.argo_database_url
        if diagnosis.matches or awaits_nodes or not is_settled(case):
            self._due[name] = min(diagnosis.next_due or now + _LOOK_AGAIN, now + _LOOK_AGAIN)
        else:
            self._view.inventory.forget(name)

    def _report(self, is_stored: bool) -> bool:
        """Renew the lease and say how fresh the mirror is. False once another process has the lease."""
        faults = {kind: str(fault) for kind, fault in self._view.faults.items()}
        if time.monotonic() - self._reported[0] < _RENEW_SECONDS and faults == self._reported[1]:
            return True
        if not self._coverage.hold(self._holder):
            return False
        row = Coverage.objects.filter(pk=self._coverage.pk)
        if problem := faults.get(Kind.WORKFLOW):
            row.update(problem=problem)
        elif not is_stored:
            return True
        else:
            row.update(problem="", fresh_at=timezone.now(), gaps=faults)
        self._reported = (time.monotonic(), faults)
        return True
