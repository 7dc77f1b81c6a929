"""Reading Cases from a cluster: all of them, or one afresh."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial
from itertools import islice

import msgspec

from reconciler.argo import (
    PARTS,
    Account,
    Case,
    Fleet,
    Inventory,
    Json,
    Kind,
    Marker,
    Name,
    Run,
    as_json,
    depends_on_other_runs,
    keys,
    needs_of,
    parsed,
    template_reference,
)
from reconciler.cluster.errors import ClusterError, ForbiddenError, GoneError
from reconciler.cluster.interface import Cluster
from reconciler.cluster.lookups import satisfy, unknown_if_refused
from reconciler.conf import Settings
from reconciler.rules import diagnose
from reconciler.rules.waits import runs_ahead_of
from reconciler.utils import clock

# Pods come before task results: a pod that has ended has written its last, so the two are never seen out of step.
WATCHED = (Kind.WORKFLOW, *PARTS, Kind.TEMPLATE, Kind.CLUSTER_TEMPLATE, Kind.CRON)
SELECTORS = {Kind.POD: keys.WORKFLOW}
_MOST_HOLDERS = 50


@dataclass
class Reading:
    """Objects read at one time, and what could not be."""

    inventory: Inventory
    namespaces: Sequence[str]
    began_at: datetime = field(default_factory=clock.now)
    gaps: dict[Kind, str] = field(default_factory=dict)


@dataclass(frozen=True)
class FreshCase:
    case: Case
    now: datetime
    objects: list[tuple[Kind, bytes]]
    briefs: "Briefs | None" = None  # the other runs, if it depends on them

    def without_other_runs(self) -> "FreshCase":
        fleet = self.case.fleet
        listed = frozenset(scope for scope in fleet.listed if scope[0] is not Kind.WORKFLOW)
        return replace(self, case=replace(self.case, fleet=replace(fleet, listed=listed, runs={}, _indexes={})))

    def as_list(self, sees: Callable[[str], bool] = lambda _: True) -> Json:
        """As `kubectl get -o json` would print it, with one more item that tells `refloat diagnose` the rest."""
        items = [
            {"apiVersion": kind.api_version, "kind": kind} | msgspec.json.decode(raw) for kind, raw in self.objects
        ]
        marker = Marker.of(self.case, self.now).narrowed(sees)
        return {"apiVersion": "v1", "kind": "List", "items": [as_json(marker), *items]}


@dataclass(frozen=True)
class Briefs:
    """Every run of a namespace, or of all, so that a reading need not list them again."""

    runs: Mapping[Name, Run]
    namespace: str = ""

    @cached_property
    def unjudged(self) -> list[Run]:
        """Whether a holder is stuck is judged afresh."""
        return [replace(run, stalled_since=None) if run.stalled_since else run for run in self.runs.values()]


@dataclass(frozen=True)
class Watched:
    """What a watcher knows of its namespace, or of all."""

    fleet: Fleet
    accounts: Mapping[Name, frozenset[Account]]  # the watcher goes on changing it


def read_all(
    cluster: Cluster, namespaces: Sequence[str], settings: Settings, progress: Callable[[str], None] = lambda _: None
) -> Reading:
    reading = Reading(Inventory(settings), namespaces)
    for kind in WATCHED:
        progress(f"Reading {kind.plural}")
        read_kind(cluster, reading, kind)
    satisfy(cluster, reading.inventory, [need for case in reading.inventory.cases() for need in needs_of(case)])
    return reading


def read_kind(cluster: Cluster, reading: Reading, kind: Kind) -> None:
    for namespace in reading.namespaces if kind.is_namespaced else [""]:
        try:
            items = cluster.list(kind, namespace, SELECTORS.get(kind, ""), partial(parsed, kind)).items
        except ClusterError as error:
            if kind is Kind.WORKFLOW:
                raise
            reading.gaps[kind] = str(error)
            continue
        if kind is Kind.WORKFLOW and not items:
            check_namespace(cluster, namespace)
        for item in items:
            reading.inventory.put(kind, item)
        reading.inventory.set_listed(kind, namespace)


def check_namespace(cluster: Cluster, namespace: str) -> None:
    """A list in a namespace that does not exist is merely empty, and would pass for "nothing is stuck"."""
    with suppress(ForbiddenError):
        if namespace and cluster.get(Kind.NAMESPACE, "", namespace) is None:
            raise ClusterError(
                f"Cluster {cluster.identity.name} has no namespace {namespace}; check the name after -n."
            )


def read_case(
    cluster: Cluster,
    name: Name,
    settings: Settings,
    with_fleet: bool = True,
    briefs: Briefs | None = None,
    judges_holders: bool = True,
) -> FreshCase | None:
    """None only when the cluster says that there is no such workflow."""
    if (raw := cluster.get(Kind.WORKFLOW, *name)) is None:
        return None
    reader = _Reader(cluster, name, settings, raw)
    inventory = reader.inventory
    workflow = reader.inventory.workflows[name]
    namespace = workflow.namespace
    is_held = keys.GC_FINALIZER in workflow.meta.finalizers
    reader.add(Kind.GC_TASK, namespace, lambda: cluster.list(Kind.GC_TASK, namespace).items if is_held else [])
    others = None
    if with_fleet:
        if reference := template_reference(workflow):
            kind, template = reference
            reader.add(kind, template[0], lambda: [cluster.get(kind, *template)])
        if workflow.cron:
            reader.add(Kind.CRON, namespace, lambda: [cluster.get(Kind.CRON, namespace, workflow.cron)])
        if depends_on_other_runs(inventory.case(name)):
            briefs = others = reader.add_other_runs(briefs)
        elif workflow.cron and not workflow.is_completed:
            reader.add_runs(namespace, f"{keys.CRON}={workflow.cron}")
        reader.objects += satisfy(cluster, inventory, needs_of(inventory.case(name)))
        if judges_holders:
            _judge_holders(cluster, inventory, name, briefs)
    return FreshCase(inventory.case(name), cluster.now(), reader.objects, others)


def read_run(
    cluster: Cluster, name: Name, uid: str, settings: Settings, with_fleet: bool = True, briefs: Briefs | None = None
) -> FreshCase | None:
    """That very run, or what it has left behind. With no `uid`, whichever has or had the name."""
    fresh = read_case(cluster, name, settings, with_fleet, briefs)
    if fresh and uid in ("", fresh.case.workflow.meta.uid):
        return fresh
    reader = _Reader(cluster, name, settings, None)
    reader.add(Kind.CRON, name[0], lambda: cluster.list(Kind.CRON, name[0]).items)
    # Read last: a namesake created meanwhile has pods too, and they are no orphans.
    reader.add(Kind.WORKFLOW, name[0], lambda: [cluster.get(Kind.WORKFLOW, *name)])
    for case in reader.inventory.orphans():
        if case.workflow.name == name[1] and uid in ("", case.workflow.meta.uid):
            return FreshCase(case, cluster.now(), reader.objects)
    return None


def _judge_holders(cluster: Cluster, inventory: Inventory, name: Name, briefs: Briefs | None) -> None:
    """Mark the runs that a queued one waits behind, if they are stuck. One that is well settles the question."""
    for holder in islice(runs_ahead_of(inventory.case(name)), _MOST_HOLDERS):
        with unknown_if_refused():
            fresh = read_case(cluster, holder.key, inventory.settings, briefs=briefs, judges_holders=False)
            since = diagnose(fresh.case, fresh.now).stalled_since if fresh else None
            if inventory.set_stalled(holder.key, since):
                continue
        return


class _Reader:
    def __init__(self, cluster: Cluster, name: Name, settings: Settings, workflow: bytes | None) -> None:
        self._cluster = cluster
        self._name = name
        self.inventory = Inventory(settings)
        self.objects = list[tuple[Kind, bytes]]()
        if workflow:
            self.inventory.put(Kind.WORKFLOW, workflow)
            self.objects.append((Kind.WORKFLOW, workflow))
        own = f"{keys.WORKFLOW}={name[1]}"
        self.add(Kind.POD, name[0], lambda: cluster.list(Kind.POD, name[0], own).items)
        self.add(Kind.TASK_RESULT, name[0], lambda: cluster.list(Kind.TASK_RESULT, name[0], own).items)

    def add(self, kind: Kind, namespace: str, fetch: Callable[[], Iterable[bytes | None]]) -> None:
        with unknown_if_refused():
            for item in filter(None, fetch()):
                if self.inventory.put(kind, item) in (None, self._name):
                    self.objects.append((kind, item))
            self.inventory.set_listed(kind, namespace)

    def add_other_runs(self, briefs: Briefs | None) -> Briefs | None:
        """Locks and parallelism reach across namespaces, where the rights do."""
        for namespace in ("", self._name[0]):
            if briefs and briefs.namespace == namespace:
                self.inventory.put_runs(briefs.unjudged)
                self.inventory.set_listed(Kind.WORKFLOW, namespace)
                return briefs
            if self.add_runs(namespace, ""):
                self.inventory.set_listed(Kind.WORKFLOW, namespace)
                fleet = self.inventory.fleet
                return Briefs(fleet.runs, namespace) if fleet.knows(Kind.WORKFLOW, namespace) else None
        return None

    def add_runs(self, namespace: str, labels: str) -> bool:
        with unknown_if_refused():
            for item in self._cluster.list(Kind.WORKFLOW, namespace, labels).items:
                name = self.inventory.put(Kind.WORKFLOW, item)
                if name and name != self._name:
                    self.inventory.forget(name)
            self.inventory.put(*self.objects[0])  # as first read, in step with its pods
            return True
        return False


def read_afresh(
    cluster: Cluster, name: Name, settings: Settings, uid: str = "", briefs: Briefs | None = None
) -> FreshCase:
    """With `uid`, a later run of the same name does not count. A deleted run is read for what it has left."""
    fresh = read_run(cluster, name, uid, settings, briefs=briefs)
    place = f"{name[0]}/{name[1]} in cluster {cluster.identity.name}"
    if fresh is None and not uid:
        raise GoneError(f"There is no workflow {place}; check the name and the namespace.")
    if fresh is None:
        raise GoneError(f"This run of {place} has been deleted, so there is nothing to act on.")
    return fresh
