"""Who takes up the slots of a controller's `parallelism` and `namespaceParallelism`."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from reconciler.argo.fleet.controller_config import ControllerConfig
from reconciler.argo.fleet.fleet import ALL_NAMESPACES, Fleet
from reconciler.argo.fleet.runs import Run
from reconciler.argo.objects import Kind, keys, latest

SLOT = "parallelism"  # stands for all of them where locks are named


@dataclass
class Slots:
    active: list[Run] = field(default_factory=list)  # runs that wait for a lock count too
    postponed: list[Run] = field(default_factory=list)
    keepers: list[Run] = field(default_factory=list)  # finished, but their finalizer keeps them in Argo's queue
    changed_at: datetime | None = None


def slots_of(fleet: Fleet, instance: str, namespace: str) -> Slots:
    """In one namespace, or in ALL_NAMESPACES."""
    return fleet.index(_slots).get((instance, namespace)) or Slots()


def namespace_limit(fleet: Fleet, config: ControllerConfig, namespace: str) -> int:
    """From 3.7 a label on the namespace takes the place of `namespaceParallelism`. 0 is no limit."""
    place = fleet.plain(Kind.NAMESPACE).get(("", namespace))
    label = place.meta.labels.get(keys.PARALLELISM_LIMIT, "") if place else ""
    return int(label[:9]) if label.isdecimal() else config.namespace_parallelism


def _slots(fleet: Fleet) -> Mapping[tuple[str, str], Slots]:
    found: defaultdict[tuple[str, str], Slots] = defaultdict(Slots)
    for run in fleet.runs.values():
        for scope in {run.namespace, ALL_NAMESPACES}:
            slots = found[run.instance, scope]
            slots.changed_at = latest(slots.changed_at, run.started_at, run.finished_at)
            if run.is_postponed:
                slots.postponed.append(run)
            elif not run.has_ended:
                slots.active.append(run)
            elif run.has_gc_finalizer:
                slots.keepers.append(run)
    return found
