"""Who takes up the slots of a controller's `parallelism` and `namespaceParallelism`."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from reconciler.argo.fleet import ALL_NAMESPACES, Fleet
from reconciler.argo.runs import Run
from reconciler.argo.types import latest


@dataclass
class Slots:
    active: int = 0  # runs that wait for a lock count too
    keepers: list[Run] = field(default_factory=list)  # finished, but their finalizer keeps them in Argo's queue
    changed_at: datetime | None = None


def slots_of(fleet: Fleet, instance: str, namespace: str) -> Slots:
    """In one namespace, or in ALL_NAMESPACES."""
    return fleet.index(_slots).get((instance, namespace)) or Slots()


def _slots(fleet: Fleet) -> Mapping[tuple[str, str], Slots]:
    found: defaultdict[tuple[str, str], Slots] = defaultdict(Slots)
    for run in fleet.runs.values():
        if run.is_postponed:
            continue
        for scope in {run.namespace, ALL_NAMESPACES}:
            slots = found[run.instance, scope]
            slots.changed_at = latest(slots.changed_at, run.started_at, run.finished_at)
            if not run.has_ended:
                slots.active += 1
            elif run.has_gc_finalizer:
                slots.keepers.append(run)
    return found
