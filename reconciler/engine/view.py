"""What a watcher has seen of a cluster, and which of it is still to be stored."""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from reconciler.argo.case import PARTS, Case
from reconciler.argo.decoding import UnreadableError, decode_meta
from reconciler.argo.fleet import Name, Need
from reconciler.argo.inventory import Inventory
from reconciler.argo.kinds import Kind
from reconciler.argo.needs import needs_of
from reconciler.argo.pods import Pod
from reconciler.cluster.errors import ClusterError, TransientError
from reconciler.cluster.following import Listed, Update
from reconciler.cluster.interface import Cluster, Event
from reconciler.cluster.lookups import satisfy
from reconciler.cluster.reading import WATCHED
from reconciler.config import Settings
from reconciler.engine.offloading import ClusterWithNodes

log = logging.getLogger(__name__)

_NODES_SECONDS = 2.0  # of one look-up, so that a slow database does not cost the watcher its lease
_COMPLAIN_SECONDS = 300.0
LOOK_UP_SECONDS = 25.0
PATIENCE_SECONDS = 20.0  # longer than the longest pause between two tries of a list


class View:
    def __init__(self, namespace: str, settings: Settings) -> None:
        self.inventory = Inventory(settings)
        self.faults: dict[Kind, ClusterError] = {}
        self.dirty: set[Name] = set()
        self.deleted: list[Case] = []
        self.departed_pods: defaultdict[str, list[Pod]] = defaultdict(list)
        self.present: set[str] = set()  # UIDs, also of the workflows that the inventory has forgotten
        self.vanished: set[str] = set()  # UIDs that were seen, and that a later list lacked
        self.relisted_at: datetime | None = None
        self._namespace = namespace
        self._awaited = set(WATCHED)
        self._patient_until = 0.0
        self._looked_up_at: dict[Need, float] = {}
        self._complained_at = float("-inf")

    @property
    def can_be_judged(self) -> bool:
        """In an outage the kinds fail and return one by one. Judging in between would open and close incidents."""
        if self._awaited or Kind.WORKFLOW in self.faults:
            return False
        may_return = any(isinstance(fault, TransientError) for fault in self.faults.values())
        return not may_return or time.monotonic() > self._patient_until

    def apply(self, kind: Kind, update: Update) -> None:
        if isinstance(update, Event):
            self._apply_event(kind, update)
        elif isinstance(update, Listed) or str(update) != str(self.faults.get(kind)):
            self._replace(kind, update)

    def _replace(self, kind: Kind, update: Listed | ClusterError) -> None:
        inventory, scope = self.inventory, self._namespace if kind.is_namespaced else ""
        was_faulty, is_listed = self.faults.pop(kind, None) is not None, isinstance(update, Listed)
        if was_faulty == is_listed:  # it has just failed, or just returned
            self._patient_until = time.monotonic() + PATIENCE_SECONDS
        if is_listed or kind is not Kind.WORKFLOW:
            inventory.clear(kind, scope)
        if isinstance(update, ClusterError):
            self.faults[kind] = update
        else:
            for raw in update.items:
                inventory.put(kind, raw)
            if kind is Kind.WORKFLOW:
                listed = {workflow.meta.uid for workflow in inventory.workflows.values()}
                self.vanished = (self.vanished | self.present) - listed
                self.present, self.relisted_at = listed, update.began_at
        inventory.set_listed(kind, scope, is_listed)
        self._awaited.discard(kind)
        self.dirty.update(inventory.workflows)

    def _apply_event(self, kind: Kind, event: Event) -> None:
        inventory = self.inventory
        name = inventory.put(kind, event.raw)
        if name and kind is Kind.WORKFLOW:
            (self.present.discard if event.type == "DELETED" else self.present.add)(inventory.workflows[name].meta.uid)
        if event.type == "DELETED":
            if name in inventory.workflows and name:
                self._keep_last_state(kind, name, event.raw)
            with suppress(UnreadableError):
                inventory.remove(kind, decode_meta(event.raw))
        if name:
            self.dirty.add(name)
        elif kind not in PARTS:
            self.dirty.update(key for key, each in inventory.workflows.items() if each.template_name or each.cron)

    def _keep_last_state(self, kind: Kind, name: Name, raw: bytes) -> None:
        if kind is Kind.WORKFLOW:
            self.deleted.append(self.inventory.case(name))
        elif kind is Kind.POD:
            with suppress(UnreadableError):
                self.departed_pods[self.inventory.workflows[name].meta.uid].append(Pod.parse(raw))

    def look_up(self, cluster: Cluster, names: Sequence[Name]) -> None:
        """Fetch what these workflows need, unless it was fetched a moment ago."""
        if isinstance(cluster, ClusterWithNodes):
            self._ask_again_for_nodes(cluster, names)
        clock = time.monotonic()
        needs = {need for name in names for need in needs_of(self.inventory.case(name))}
        for need in [need for need, at in self._looked_up_at.items() if clock - at > 10 * LOOK_UP_SECONDS]:
            del self._looked_up_at[need]
            self.inventory.answer(need, None, cluster.now())
        for need in needs:
            if clock - self._looked_up_at.get(need, float("-inf")) > LOOK_UP_SECONDS:
                self._looked_up_at[need] = clock
                with suppress(ClusterError):  # the last answer stands
                    satisfy(cluster, self.inventory, [need])

    def _ask_again_for_nodes(self, cluster: ClusterWithNodes, names: Sequence[Name]) -> None:
        deadline = time.monotonic() + _NODES_SECONDS
        for workflow in [self.inventory.workflows[name] for name in names]:
            if workflow.nodes_known or not workflow.is_offloaded or time.monotonic() > deadline:
                continue
            self.inventory.put(Kind.WORKFLOW, cluster.filled(workflow.raw))
            problem = cluster.problems.get(workflow.meta.uid)
            if problem and time.monotonic() - self._complained_at > _COMPLAIN_SECONDS:
                self._complained_at = time.monotonic()
                log.warning("The offloaded nodes of %s were not seen. %s", workflow.full_name, problem)
