"""Fetching, for a watcher, what its workflows need beyond the watched kinds."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from reconciler.argo import Fleet, Inventory, Kind, Name, Need, last_intakes, needs_of, pulse_in
from reconciler.cluster import Cluster, ClusterError, in_order, satisfy
from reconciler.cluster.offloading import ClusterWithNodes
from reconciler.rules.waits.obstacles import pod_warnings
from reconciler.utils import clock

log = logging.getLogger(__name__)

LOOK_UP_SECONDS = 25.0
_NODES_SECONDS = 2.0  # of one look-up, so that a slow database does not cost the watcher its lease
_COMPLAIN_SECONDS = 300.0


class LookUps:
    def __init__(self, cluster: Cluster, inventory: Inventory) -> None:
        self._cluster = cluster
        self._inventory = inventory
        self._looked_up_at: dict[Need, float] = {}
        self._complained_at = float("-inf")
        self._settings_checked_at = clock.monotonic()
        self._controllers: set[str] = set()
        self._gists: dict[Need, object] = {}
        self._changed: set[Need] = set()

    def refresh(self, names: Sequence[Name]) -> None:
        """Fetch what these workflows need, unless it was fetched a moment ago."""
        if isinstance(self._cluster, ClusterWithNodes):
            self._ask_again_for_nodes(self._cluster, names)
        self._fetch({need for name in names for need in needs_of(self._inventory.case(name))})

    def changed_among(self, needs: set[Need]) -> set[Need]:
        """Fetch these too, and return all whose answer has changed since the last call."""
        self._fetch(needs, kept_seconds=LOOK_UP_SECONDS / 2)
        changed = self._changed
        self._changed = set()
        return changed

    def have_settings_changed(self) -> bool:
        """A calm run asks for nothing, yet a change to its controller's ConfigMap can make it stuck."""
        if clock.monotonic() - self._settings_checked_at < LOOK_UP_SECONDS:
            return False
        self._settings_checked_at = clock.monotonic()
        homes = {controller.namespace for controller in self._inventory.controllers} | set(
            self._inventory.settings.controller_homes
        )
        self._fetch({need for need in self._looked_up_at if need.is_for_settings and need.namespace in homes})
        before = self._controllers
        self._controllers = set(map(repr, self._inventory.controllers))
        return before != self._controllers

    def _fetch(self, needs: set[Need], kept_seconds: float = LOOK_UP_SECONDS) -> None:
        now = clock.monotonic()
        for need in [need for need, at in self._looked_up_at.items() if now - at > 10 * LOOK_UP_SECONDS]:
            del self._looked_up_at[need]
            self._gists.pop(need, None)
            self._inventory.answer(need, None, self._cluster.now())
        stale = [need for need in in_order(needs) if now - self._looked_up_at.get(need, float("-inf")) > kept_seconds]
        for need in stale:
            self._looked_up_at[need] = now
            with suppress(ClusterError):  # the last answer stands
                satisfy(self._cluster, self._inventory, [need])
        for need in stale:
            gist = _gist_of(self._inventory.fleet, need)
            if gist != self._gists.setdefault(need, gist):
                self._gists[need] = gist
                self._changed.add(need)

    def _ask_again_for_nodes(self, cluster: ClusterWithNodes, names: Sequence[Name]) -> None:
        deadline = clock.monotonic() + _NODES_SECONDS
        for workflow in [self._inventory.workflows[name] for name in names]:
            if workflow.nodes_known or not workflow.is_offloaded or clock.monotonic() > deadline:
                continue
            self._inventory.put(Kind.WORKFLOW, cluster.filled(workflow.raw))
            problem = cluster.problems.get(workflow.meta.uid)
            if problem and clock.monotonic() - self._complained_at > _COMPLAIN_SECONDS:
                self._complained_at = clock.monotonic()
                log.warning("The offloaded nodes of %s were not seen. %s", workflow.full_name, problem)


def _gist_of(fleet: Fleet, need: Need) -> object:
    """What rules take from an answer. A Lease is renewed and an Event repeated all the time, to no effect on them."""
    if need not in fleet.answered:
        return None
    held = fleet.shared.get(need.kind, {})
    if need.name:
        found = list(filter(None, [held.get((need.namespace, need.name))]))
    else:
        found = [item for (namespace, _), item in held.items() if namespace == need.namespace]
    if need.kind is Kind.LEASE:
        pulses = filter(None, (pulse_in(lease, fleet.answered[need]) for lease in found))
        return {pulse.lease: pulse.is_alive or (pulse, fleet.index(last_intakes)) for pulse in pulses}
    if need.kind is Kind.EVENT:
        warnings = fleet.index(pod_warnings).items()
        return {uid: (event.reason, event.message) for uid, event in warnings if event.meta.namespace == need.namespace}
    return {item.meta.name: item.meta.resource_version for item in found}
