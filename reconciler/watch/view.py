"""What a watcher has seen of a cluster, and which of it is still to be stored."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from reconciler.argo import PARTS, SLOT, Account, Case, Inventory, Kind, Meta, Name, Pod, Run, keys, meta_of
from reconciler.cluster import WATCHED, ClusterError, Listed, TransientError
from reconciler.conf import Settings
from reconciler.utils import clock
from reconciler.watch.cache import PackedObjects, PackedPart, PackedRun, packed, unpacked

PATIENCE_SECONDS = 20.0  # longer than the longest pause between two tries of a list


@dataclass(frozen=True)
class Change:
    item: Any  # as `packed` makes it
    is_deletion: bool


class View:
    def __init__(self, namespace: str, settings: Settings, now: Callable[[], datetime] = clock.now) -> None:
        self.inventory = Inventory(settings)  # the fleet, and only those workflows that are open
        self.faults: dict[Kind, ClusterError] = {}
        self.changed: set[Name] = set()
        self.relisted: set[Name] = set()  # they may have changed
        self.changed_sources: set[str] = set()  # names of templates and crons
        self.is_picture_new = False  # a kind was listed again, or can no longer be
        self.deleted: list[Case] = []
        self.departed_pods: defaultdict[str, list[Pod]] = defaultdict(list)
        self.uids: dict[Name, str] = {}
        self.accounts: dict[Name, frozenset[Account]] = {}
        self.large: set[Name] = set()
        self.vanished: set[str] = set()  # UIDs that were seen, and that a later list lacked
        self.relisted_at: datetime | None = None
        self._namespace = namespace
        self._packed = PackedObjects()
        self._awaited = set(WATCHED)
        self._patient_until = 0.0
        self._now = now
        self._witnessed: dict[Name, dict[str, Any]] = defaultdict(dict)  # times, by the field of the Case

    @property
    def can_be_judged(self) -> bool:
        """In an outage the kinds fail and return one by one. Judging in between would open and close incidents."""
        if self._awaited or Kind.WORKFLOW in self.faults:
            return False
        may_return = any(isinstance(fault, TransientError) for fault in self.faults.values())
        return not may_return or clock.monotonic() > self._patient_until

    def apply(self, kind: Kind, update: Change | Listed | ClusterError) -> None:
        if not isinstance(update, Change):
            if isinstance(update, Listed) or str(update) != str(self.faults.get(kind)):
                self._replace(kind, update)
        elif isinstance(update.item, PackedRun):
            self._change_run(update.item, update.is_deletion)
        elif isinstance(update.item, PackedPart):
            self._change_part(kind, update.item, update.is_deletion)
        elif update.item:
            self.inventory.put(kind, update.item)
            self.changed_sources.add((meta := meta_of(update.item)).name)
            if update.is_deletion:
                self.inventory.remove(kind, meta)

    def pack(self) -> None:
        """Call it after a batch of updates."""
        self._packed.pack_all(but=self.large)

    @contextmanager
    def opened(self, names: Iterable[Name]) -> Iterator[list[Name]]:
        """Those that are still in the cluster are in the inventory for the length of the block."""
        raws = {name: self._packed.manifest(name) for name in names if name in self.uids}
        for name, raw in raws.items():
            self.inventory.put(Kind.WORKFLOW, raw)
            self._open_parts(name)
        try:
            yield list(raws)
        finally:
            for name, raw in raws.items():
                if (newer := self.inventory.workflows[name].raw) is not raw:  # its offloaded nodes have come
                    self._packed.workflows[name] = packed(Kind.WORKFLOW, newer).data
                self.inventory.forget(name)

    def case(self, name: Name) -> Case:
        """Of a workflow that is open."""
        case = self.inventory.case(name)
        return replace(case, **self._witnessed[name]) if name in self._witnessed else case

    def orphans(self) -> list[Case]:
        crons = self.inventory.fleet.crons.items()
        named = {(place, run.name) for (place, _), cron in crons for run in cron.status.active}
        suspects = self._packed.with_deleting_parts
        opened = {name: self._open_parts(name) for name in named | suspects}
        suspects &= {name for name, has_deleting_pod in opened.items() if has_deleting_pod}
        found = list(self.inventory.orphans())
        for name in opened:
            self.inventory.forget(name)
        return found

    def _open_parts(self, name: Name) -> bool:
        """Whether a pod among them is being deleted."""
        parts = list(self._packed.parts_of(name))
        for kind, part in parts:
            self.inventory.put(kind, part)
        return any(isinstance(part, Pod) and part.meta.deletion_timestamp for _, part in parts)

    def _replace(self, kind: Kind, update: Listed | ClusterError) -> None:
        scope = self._namespace if kind.is_namespaced else ""
        was_faulty = self.faults.pop(kind, None) is not None
        is_listed = isinstance(update, Listed)
        if was_faulty == is_listed:  # it has just failed, or just returned
            self._patient_until = clock.monotonic() + PATIENCE_SECONDS
        if isinstance(update, ClusterError):
            self.faults[kind] = update
        items = list(filter(None, update.items)) if isinstance(update, Listed) else []
        if is_listed or kind is not Kind.WORKFLOW:
            self.inventory.clear(kind, scope)
        if kind in PARTS:
            self.relisted |= self._packed.replace_parts(kind, items)
        elif kind is not Kind.WORKFLOW:
            for raw in items:
                self.inventory.put(kind, raw)
        elif isinstance(update, Listed):
            self._replace_runs(items)
            self.relisted_at = update.began_at
        if isinstance(update, Listed):
            update.items.clear()  # its watch's thread still refers to it
        self.inventory.set_listed(kind, scope, is_listed)
        self._awaited.discard(kind)
        self.is_picture_new = True

    def _replace_runs(self, runs: list[PackedRun]) -> None:
        seen = set(self.uids.values())
        before = self._packed.workflows
        self._packed.workflows = {run.run.key: run.data for run in runs}
        self.uids = {run.run.key: run.run.uid for run in runs}
        self.vanished = (self.vanished | seen).difference(self.uids.values())
        self.accounts = {run.run.key: run.accounts for run in runs}
        self.large = {run.run.key for run in runs if run.is_large}
        for run, data, *_ in runs:
            self.inventory.update_run(run)
            if before.get(run.key) != data:
                self.relisted.add(run.key)

    def _change_run(self, item: PackedRun, is_deletion: bool) -> None:
        name = item.run.key
        self._packed.workflows[name] = item.data
        self.uids[name] = item.run.uid
        self.accounts[name] = item.accounts
        (self.large.add if item.is_large and not is_deletion else self.large.discard)(name)
        self._witness(item.run, is_deletion)
        self.inventory.update_run(item.run)
        self.changed.add(name)
        if is_deletion:
            self.deleted.append(self._last_case(item.run))
            del self._packed.workflows[name], self.uids[name], self.accounts[name]
            self.inventory.remove(Kind.WORKFLOW, Meta(namespace=name[0], name=name[1]))

    def _witness(self, run: Run, is_deletion: bool) -> None:
        """Note the changes that leave no time in any object."""
        earlier = self.inventory.run(run.key) or run
        if earlier.is_paused and not run.is_paused:
            self._note_time(run.key, "resumed_at")
        kept = () if is_deletion else run.holds
        for lock in [hold.lock for hold in earlier.holds if hold not in kept] + [SLOT] * is_deletion:
            self.inventory.note_release(lock, self._now())
        if is_deletion or run.has_ended:
            self._witnessed.pop(run.key, None)

    def _last_case(self, run: Run) -> Case:
        """A Fleet holds a brief of every run, so those that are deleted together share one where it is true of them."""
        with self.opened([run.key]):
            case = self.inventory.case(run.key)
        earlier = self.deleted[-1].fleet if self.deleted else case.fleet
        return replace(case, fleet=earlier) if earlier.runs.get(run.key) == run else case

    def _change_part(self, kind: Kind, item: PackedPart, is_deletion: bool) -> None:
        self._packed.put_part(kind, item, is_deletion)
        self.changed.add(item.owner)
        if is_deletion:
            self.inventory.remove(kind, Meta(namespace=item.owner[0], name=item.name))  # in case it was unreadable
            if item.owner in self.uids and isinstance(pod := unpacked(item.data), Pod):
                self.departed_pods[self.uids[item.owner]].append(pod)
                self._note_time(item.owner, "pod_deleted_at")
        elif kind is Kind.TASK_RESULT and meta_of(item.data).labels.get(keys.REPORTED) == "true":
            self._note_time(item.owner, "reported_at")

    def _note_time(self, name: Name, field: str) -> None:
        if (run := self.inventory.run(name)) and not run.has_ended:
            self._witnessed[name][field] = self._now()
