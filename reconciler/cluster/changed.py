"""Reading a large cluster for a pass, without the pods of runs that finished long ago and are stored as they are."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from typing import Any

import msgspec

from reconciler.argo import Inventory, Kind, Name, Workflow, is_settled, keys, needs_of, parsed
from reconciler.cluster.errors import ClusterError
from reconciler.cluster.interface import Cluster, Query
from reconciler.cluster.lookups import satisfy
from reconciler.cluster.reading import Reading, check_namespace, read_all, read_kind
from reconciler.conf import Settings
from reconciler.rules import diagnose
from reconciler.utils.background import in_background

log = logging.getLogger(__name__)

LONG_AGO = timedelta(hours=1)
FEWEST_AT_REST = 1000  # with fewer, reading everything is quick too
_LONGEST_SELECTOR = 6000  # characters; proxies refuse addresses of over 8 KiB
_LONGEST_LABEL = 63
_NOT_ENDED = "status.phase!=Succeeded,status.phase!=Failed"
_AT_ONCE = 2


class _Labels(msgspec.Struct, gc=False):
    workflow: str = msgspec.field(name=keys.WORKFLOW)


class _PodMeta(msgspec.Struct, rename="camel", gc=False):
    labels: _Labels
    namespace: str = ""
    finalizers: tuple[str, ...] = ()
    deletion_timestamp: str | None = None


class _PodBrief(msgspec.Struct):
    metadata: _PodMeta


_BRIEFS = msgspec.json.Decoder(_PodBrief)


def read_changed(
    cluster: Cluster,
    namespaces: Sequence[str],
    settings: Settings,
    stored: Mapping[str, str],
    progress: Callable[[str], None],
) -> Reading:
    """`stored` has, by UID, the resourceVersion of each run that is on record as long finished and without a finding.

    Of a run that is still so, and has no pod that runs or is held, only the brief is kept.
    """
    if len(stored) >= FEWEST_AT_REST:
        try:
            return _read(cluster, Reading(Inventory(settings), namespaces), stored, progress)
        except ClusterError as error:  # a whole reading either gets round that, or says what is wrong
            log.debug("The API server's cache was of no use. %s", error)
    return read_all(cluster, namespaces, settings, progress)


def _read(cluster: Cluster, reading: Reading, stored: Mapping[str, str], progress: Callable[[str], None]) -> Reading:
    inventory = reading.inventory
    owners = {
        namespace: in_background(partial(_owners_of_pods, cluster, namespace)) for namespace in reading.namespaces
    }
    for namespace in reading.namespaces:
        progress(f"Reading {Kind.WORKFLOW.plural}")
        if not (workflows := _listed(cluster, Kind.WORKFLOW, namespace, Query())):
            check_namespace(cluster, namespace)
        _take(inventory, Kind.WORKFLOW, namespace, workflows)
    for kind in (Kind.GC_TASK, Kind.TEMPLATE, Kind.CLUSTER_TEMPLATE, Kind.CRON):
        read_kind(cluster, reading, kind)
    at_rest = {name for name in inventory.workflows if _is_at_rest(cluster, inventory, name, stored)}
    at_rest -= {(place, run.name) for (place, _), cron in inventory.fleet.crons.items() for run in cron.status.active}
    # A run may have had its first pod since the pods' metadata was listed.
    begun = {name for name, workflow in inventory.workflows.items() if _may_have_pods(workflow)}
    for namespace in reading.namespaces:
        progress(f"Reading {Kind.POD.plural}")
        every, unsettled = owners[namespace].result()
        at_rest -= unsettled
        wanted = every.union(name for name in begun if namespace in ("", name[0])) - at_rest
        queries = [Query(selector) for selector in _selectors({name for _, name in wanted})]
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            lists = pool.map(partial(_listed, cluster, Kind.POD, namespace), queries)
            _take(inventory, Kind.POD, namespace, (pod for pods in lists for pod in pods))
        _take(inventory, Kind.TASK_RESULT, namespace, _listed(cluster, Kind.TASK_RESULT, namespace, Query()))
    for name in at_rest:
        inventory.forget(name)
    satisfy(cluster, inventory, [need for case in inventory.cases() for need in needs_of(case)])
    return reading


def _listed(cluster: Cluster, kind: Kind, namespace: str, query: Query) -> list[Any]:
    return cluster.list_cached(kind, namespace, query, partial(parsed, kind)).items


def _take(inventory: Inventory, kind: Kind, namespace: str, items: Iterable[Any]) -> None:
    for item in items:
        inventory.put(kind, item)
    inventory.set_listed(kind, namespace)


def _is_at_rest(cluster: Cluster, inventory: Inventory, name: Name, stored: Mapping[str, str]) -> bool:
    workflow: Workflow = inventory.workflows[name]
    meta = workflow.meta
    is_open = workflow.problem or not workflow.nodes_known or workflow.live_nodes or meta.finalizers
    if stored.get(meta.uid) != meta.resource_version or is_open or not workflow.is_over:
        return False
    if is_settled(case := inventory.case(name)):
        return True
    # It waits to be archived or for its time to live, which time alone can make overdue.
    diagnosis = diagnose(case, cluster.now())
    return not (diagnosis.matches or diagnosis.warnings or diagnosis.faults)


def _may_have_pods(workflow: Workflow) -> bool:
    has_steps = any(node.type in ("Pod", "HTTP", "Plugin") for node in workflow.nodes.values())
    return len(workflow.name) <= _LONGEST_LABEL and (has_steps or not workflow.nodes_known)


def _owners_of_pods(cluster: Cluster, namespace: str) -> tuple[set[Name], set[Name]]:
    """By the pods' own label: the runs that have any, deleted ones too, and those with one that runs or is held."""

    def metas(fields: str) -> list[_PodMeta]:
        query = Query(keys.WORKFLOW, fields, only_metadata=True)
        return cluster.list_cached(Kind.POD, namespace, query, lambda raw: _BRIEFS.decode(raw).metadata).items

    def owner(meta: _PodMeta) -> Name:
        return meta.namespace, meta.labels.workflow

    every = metas("")
    held = (meta for meta in every if meta.finalizers or meta.deletion_timestamp)
    return set(map(owner, every)), set(map(owner, [*held, *metas(_NOT_ENDED)]))


def _selectors(names: set[str]) -> Iterator[str]:
    ordered = sorted(names)
    most = _LONGEST_SELECTOR // (max(map(len, ordered), default=0) + len("%2C"))
    for start in range(0, len(ordered), most):
        yield f"{keys.WORKFLOW} in ({','.join(ordered[start : start + most])})"
