"""Reading Cases from a cluster: all of them, or one afresh."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

import msgspec

from reconciler.argo import keys
from reconciler.argo.case import PARTS, Case
from reconciler.argo.controller import STOCK_NAME, USUAL_NAMESPACE, is_controller_config
from reconciler.argo.fleet import Name, template_reference
from reconciler.argo.inventory import Inventory
from reconciler.argo.kinds import Kind
from reconciler.argo.workflow import Workflow
from reconciler.cluster.errors import ClusterError, ForbiddenError, TransientError
from reconciler.cluster.interface import Cluster
from reconciler.config import Settings
from reconciler.plans.writes import timestamp

# Pods come before task results: a pod that has ended has written its last, so the two are never seen out of step.
WATCHED = (Kind.WORKFLOW, *PARTS, Kind.TEMPLATE, Kind.CLUSTER_TEMPLATE, Kind.CRON)
SELECTORS = {Kind.POD: keys.WORKFLOW}
_USUAL_NAMES = (STOCK_NAME, f"argo-workflows-{STOCK_NAME}", f"argo-argo-workflows-{STOCK_NAME}")


@dataclass
class Reading:
    """Objects read at one time, and what could not be."""

    inventory: Inventory
    began_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    gaps: dict[Kind, str] = field(default_factory=dict)


@dataclass(frozen=True)
class FreshCase:
    case: Case
    now: datetime
    objects: list[tuple[Kind, bytes]]

    def dump(self) -> bytes:
        """As `kubectl get -o json` would print it, so that `refloat diagnose` reads it."""
        items = [
            {"apiVersion": kind.api_version, "kind": kind} | msgspec.json.decode(raw) for kind, raw in self.objects
        ]
        metadata = {"capturedAt": timestamp(self.now)}
        return msgspec.json.encode({"apiVersion": "v1", "kind": "List", "metadata": metadata, "items": items})


def read_all(
    cluster: Cluster, namespaces: Sequence[str], settings: Settings, progress: Callable[[str], None] = lambda _: None
) -> Reading:
    reading = Reading(Inventory(settings))
    inventory = reading.inventory
    for kind in WATCHED:
        progress(f"Reading {kind.plural}")
        for namespace in namespaces if kind.is_namespaced else [""]:
            try:
                items = cluster.list(kind, namespace, SELECTORS.get(kind, "")).items
            except ClusterError as error:
                if kind is Kind.WORKFLOW:
                    raise
                reading.gaps[kind] = str(error)
                continue
            if kind is Kind.WORKFLOW and not items:
                check_namespace(cluster, namespace)
            for raw in items:
                inventory.put(kind, raw)
            inventory.set_listed(kind, namespace)
    for namespace in config_namespaces(inventory.workflows.values(), settings):
        with _unknown_if_refused():
            for raw in controller_configs(cluster, namespace, settings):
                inventory.put(Kind.CONFIG_MAP, raw)
    return reading


def check_namespace(cluster: Cluster, namespace: str) -> None:
    """A list in a namespace that does not exist is merely empty, and would pass for "nothing is stuck"."""
    with suppress(ForbiddenError):
        if namespace and cluster.get(Kind.NAMESPACE, "", namespace) is None:
            raise ClusterError(
                f"Cluster {cluster.identity.name} has no namespace {namespace}; check the name after -n."
            )


def read_case(cluster: Cluster, name: Name, settings: Settings, with_fleet: bool = True) -> FreshCase | None:
    """None only when the cluster says that there is no such workflow."""
    if (raw := cluster.get(Kind.WORKFLOW, *name)) is None:
        return None
    inventory, objects = Inventory(settings), [(Kind.WORKFLOW, raw)]
    inventory.put(Kind.WORKFLOW, raw)
    workflow = inventory.workflows[name]

    def add(kind: Kind, namespace: str, fetch: Callable[[], Iterable[bytes | None]]) -> None:
        with _unknown_if_refused():
            for item in filter(None, fetch()):
                if inventory.put(kind, item) in (None, name):
                    objects.append((kind, item))
            inventory.set_listed(kind, namespace)

    namespace, own = workflow.namespace, f"{keys.WORKFLOW}={workflow.name}"
    is_held = keys.GC_FINALIZER in workflow.meta.finalizers
    add(Kind.POD, namespace, lambda: cluster.list(Kind.POD, namespace, own).items)
    add(Kind.TASK_RESULT, namespace, lambda: cluster.list(Kind.TASK_RESULT, namespace, own).items)
    add(Kind.GC_TASK, namespace, lambda: cluster.list(Kind.GC_TASK, namespace).items if is_held else [])
    if with_fleet and (reference := template_reference(workflow)):
        kind, template = reference
        add(kind, template[0], lambda: [cluster.get(kind, *template)])
        for place in config_namespaces([workflow], settings):
            add(Kind.CONFIG_MAP, place, partial(controller_configs, cluster, place, settings))
    if with_fleet and workflow.cron and not workflow.is_completed:
        add(Kind.CRON, namespace, lambda: [cluster.get(Kind.CRON, namespace, workflow.cron)])
        with _unknown_if_refused():
            for sibling in cluster.list(Kind.WORKFLOW, namespace, f"{keys.CRON}={workflow.cron}").items:
                inventory.put(Kind.WORKFLOW, sibling)
        inventory.workflows[name] = workflow  # as first read, in step with its pods
    return FreshCase(inventory.case(name), cluster.now(), objects)


def config_namespaces(workflows: Iterable[Workflow], settings: Settings) -> set[str]:
    """Where to look for the settings of the controllers that still compare these workflows with a template."""
    compared = {
        workflow.namespace
        for workflow in workflows
        if template_reference(workflow) and (not workflow.is_completed or workflow.meta.finalizers)
    }
    if not compared:
        return set()
    return {settings.controller_configmap[0]} if settings.controller_configmap else compared | {USUAL_NAMESPACE}


def controller_configs(cluster: Cluster, namespace: str, settings: Settings) -> list[bytes]:
    """Only the controller's ConfigMaps are fetched; of the others, at most the names are seen."""
    if settings.controller_configmap:
        names: Sequence[str] = [settings.controller_configmap[1]]
    else:
        try:
            names = [name for name in cluster.names(Kind.CONFIG_MAP, namespace) if is_controller_config(name)]
        except ForbiddenError:
            names = _USUAL_NAMES
    found = []
    for name in names:
        with suppress(ForbiddenError):
            found.append(cluster.get(Kind.CONFIG_MAP, namespace, name))
    return [raw for raw in found if raw]


@contextmanager
def _unknown_if_refused() -> Iterator[None]:
    """A passing fault is raised instead: judged without it, a run could get another controller's settings."""
    try:
        yield
    except TransientError:
        raise
    except ClusterError:
        pass
