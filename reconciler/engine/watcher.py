"""Keeping the mirror of one namespace, or of all, current for as long as this process holds its lease."""

import logging
import queue
import secrets
import threading
import time
from collections import defaultdict
from contextlib import suppress
from datetime import datetime, timedelta

from django.db import close_old_connections, connection
from django.utils import timezone

from reconciler.argo.case import PARTS
from reconciler.argo.decoding import UnreadableError, decode_meta
from reconciler.argo.fleet import Name
from reconciler.argo.inventory import Inventory
from reconciler.argo.kinds import Kind
from reconciler.argo.pods import Pod
from reconciler.cluster.errors import ClusterError
from reconciler.cluster.following import Listed, Update, follow
from reconciler.cluster.interface import Event
from reconciler.cluster.reading import WATCHED, config_namespaces, controller_configs
from reconciler.engine import mirror
from reconciler.engine.target import Target
from reconciler.models import Coverage
from reconciler.rules.diagnosis import Diagnosis, diagnose

log = logging.getLogger(__name__)

_GATHER_SECONDS = 0.1
_RENEW_SECONDS = 4.0
_CONFIG_SECONDS = 60.0
_LOOK_AGAIN = timedelta(minutes=1)  # time alone can make a safe remedy unsafe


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
        self._inventory = Inventory(target.settings)
        self._updates: queue.SimpleQueue[tuple[Kind, Update]] = queue.SimpleQueue()
        self._awaited = set(WATCHED)  # nothing is judged until each kind has been listed, or has failed
        self._faults: dict[Kind, str] = {}
        self._dirty: set[Name] = set()
        self._due: dict[Name, datetime] = {}
        self._deleted: list[Diagnosis] = []
        self._departed_pods: defaultdict[str, list[Pod]] = defaultdict(list)
        self._relisted_at: datetime | None = None
        self._configs: dict[str, list[bytes]] = {}
        self._config_read_at: dict[str, float] = {}
        self._reported: tuple[float, dict[Kind, str]] = (float("-inf"), {})

    def run(self, stop: threading.Event) -> None:
        done = threading.Event()
        for kind in WATCHED:
            threading.Thread(target=self._follow, args=(kind, done), name=f"watch {kind}", daemon=True).start()
        try:
            while not stop.is_set():
                self._gather()
                if not self._awaited and Kind.WORKFLOW not in self._faults:
                    self._store()
                if not self._report():
                    return
        finally:
            done.set()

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
            self._apply(*self._updates.get(timeout=1))
            time.sleep(_GATHER_SECONDS)
            for _ in range(self._updates.qsize()):
                self._apply(*self._updates.get_nowait())

    def _apply(self, kind: Kind, update: Update) -> None:
        if isinstance(update, Event):
            return self._apply_event(kind, update)
        inventory, scope = self._inventory, self._namespace if kind.is_namespaced else ""
        is_listed = isinstance(update, Listed)
        if not is_listed and self._faults.get(kind) == str(update):
            return None
        self._faults.pop(kind, None)
        if isinstance(update, Listed):
            inventory.clear(kind, scope)
            for raw in update.items:
                inventory.put(kind, raw)
            if kind is Kind.WORKFLOW:
                self._relisted_at = update.began_at
        else:
            self._faults[kind] = str(update)
            if kind is not Kind.WORKFLOW:
                inventory.clear(kind, scope)
        inventory.set_listed(kind, scope, is_listed)
        self._awaited.discard(kind)
        self._dirty.update(inventory.workflows)
        return None

    def _apply_event(self, kind: Kind, event: Event) -> None:
        inventory = self._inventory
        name = inventory.put(kind, event.raw)
        if event.type == "DELETED":
            if name in inventory.workflows and name:
                self._keep_last_state(kind, name, event.raw)
            with suppress(UnreadableError):
                inventory.remove(kind, decode_meta(event.raw))
        if name:
            self._dirty.add(name)
        elif kind not in PARTS:
            self._dirty.update(key for key, each in inventory.workflows.items() if each.template_name or each.cron)

    def _keep_last_state(self, kind: Kind, name: Name, raw: bytes) -> None:
        if kind is Kind.WORKFLOW:
            self._deleted.append(Diagnosis(self._inventory.case(name)))
        elif kind is Kind.POD:
            with suppress(UnreadableError):
                self._departed_pods[self._inventory.workflows[name].meta.uid].append(Pod.parse(raw))

    def _store(self) -> None:
        target, inventory = self._target, self._inventory
        now, read_at = target.cluster.now(), timezone.now()
        self._dirty.update(name for name, due in self._due.items() if due <= now)
        self._read_configs()
        if self._deleted:
            mirror.record(target.cluster_id, self._deleted, read_at, self._departed_pods)
            mirror.mark_gone(target.cluster_id, [each.case.workflow.meta.uid for each in self._deleted])
            self._deleted.clear()
        if self._relisted_at:
            present = {workflow.meta.uid for workflow in inventory.workflows.values()}
            mirror.mark_missing(target.cluster_id, self._namespace, present, self._relisted_at)
            self._relisted_at = None
        for name in self._dirty:
            self._due.pop(name, None)
        names = sorted(self._dirty & inventory.workflows.keys())
        self._dirty.clear()
        for start in range(0, len(names), mirror.BATCH):
            diagnoses = [
                diagnose(inventory.case(name), now, target.grace) for name in names[start : start + mirror.BATCH]
            ]
            mirror.record(target.cluster_id, diagnoses, read_at, self._departed_pods)
            for diagnosis in diagnoses:
                self._schedule(diagnosis, now)
            if start and not self._coverage.hold(self._holder):
                break
        self._departed_pods.clear()

    def _schedule(self, diagnosis: Diagnosis, now: datetime) -> None:
        case, workflow = diagnosis.case, diagnosis.case.workflow
        name = (workflow.namespace, workflow.name)
        if diagnosis.matches:
            self._due[name] = min(diagnosis.next_due or now + _LOOK_AGAIN, now + _LOOK_AGAIN)
        elif workflow.is_completed and not (workflow.meta.finalizers or workflow.live_nodes or case.running_pods):
            self._inventory.forget(name)

    def _read_configs(self) -> None:
        """Looked up, not watched: only a few matter, under names that no selector matches."""
        target, inventory, clock = self._target, self._inventory, time.monotonic()
        is_round_due = any(clock - at > _CONFIG_SECONDS for at in self._config_read_at.values())
        names = inventory.workflows.keys() if is_round_due else self._dirty & inventory.workflows.keys()
        if is_round_due:
            self._config_read_at.clear()
        for namespace in config_namespaces(map(inventory.workflows.__getitem__, names), target.settings):
            if namespace in self._config_read_at:
                continue
            self._config_read_at[namespace] = clock
            with suppress(ClusterError):
                found = controller_configs(target.cluster, namespace, target.settings)
                if found != self._configs.get(namespace, []):
                    self._configs[namespace] = found
                    inventory.clear(Kind.CONFIG_MAP, namespace)
                    for raw in found:
                        inventory.put(Kind.CONFIG_MAP, raw)
                    self._dirty.update(inventory.workflows)

    def _report(self) -> bool:
        """Renew the lease and say how fresh the mirror is. False once another process has the lease."""
        problem = self._faults.get(Kind.WORKFLOW, "")
        if time.monotonic() - self._reported[0] < _RENEW_SECONDS and self._faults == self._reported[1]:
            return True
        if not self._coverage.hold(self._holder):
            return False
        row = Coverage.objects.filter(pk=self._coverage.pk)
        if problem:
            row.update(problem=problem)
        elif self._awaited:
            return True
        else:
            row.update(problem="", fresh_at=timezone.now(), gaps=self._faults)
        self._reported = (time.monotonic(), dict(self._faults))
        return True
