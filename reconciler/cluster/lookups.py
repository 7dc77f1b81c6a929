"""Fetching what Cases need beyond the watched kinds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from reconciler.argo import LEASE_PREFIX, STOCK_NAME, USUAL_PREFIXES, Inventory, Kind, Need, is_controller_config
from reconciler.cluster.errors import ClusterError, ForbiddenError, TransientError
from reconciler.cluster.interface import Cluster

_USUAL_CONFIGS = [prefix + STOCK_NAME for prefix in USUAL_PREFIXES]
_MOST_EVENTS = 1000


def satisfy(cluster: Cluster, inventory: Inventory, needs: Iterable[Need]) -> list[tuple[Kind, bytes]]:
    """Look each up, and return what was found. What is refused stays unknown.

    A passing fault is raised instead: judged without it, a run could get another controller's settings.
    """
    found = []
    for need in in_order(needs):
        raws = None
        with unknown_if_refused():
            raws = _look_up(cluster, need, inventory)
        inventory.answer(need, raws, cluster.now())
        found += [(need.kind, raw) for raw in raws or ()]
    return found


@contextmanager
def unknown_if_refused() -> Iterator[None]:
    """A passing fault is raised instead, since it says nothing of what may be read."""
    try:
        yield
    except TransientError:
        raise
    except ClusterError:
        pass


def in_order(needs: Iterable[Need]) -> list[Need]:
    """A Deployment can name its controller's ConfigMap, so it comes first."""
    return sorted(set(needs), key=lambda need: (need.kind is not Kind.DEPLOYMENT, need))


def _look_up(cluster: Cluster, need: Need, inventory: Inventory) -> list[bytes]:
    kind, namespace, name = need
    if kind is Kind.CONFIG_MAP and not name and inventory.settings.controller_configmap:
        name = inventory.settings.controller_configmap[1]
    if name:
        return list(filter(None, [cluster.get(kind, namespace, name)]))
    if kind is Kind.EVENT:
        return cluster.events(
            namespace, "type=Warning,involvedObject.kind=Pod,reason!=FailedScheduling", _MOST_EVENTS
        ).items
    if kind is Kind.CONFIG_MAP:
        named = inventory.config_names(namespace)
        usual = sorted({*_USUAL_CONFIGS, *named})
        return _by_name(cluster, need, lambda name: is_controller_config(name) or name in named, usual)
    usual = [prefix + LEASE_PREFIX for prefix in (USUAL_PREFIXES if kind is Kind.DEPLOYMENT else [""])]
    return _by_name(cluster, need, lambda name: LEASE_PREFIX in name, usual)


def _by_name(cluster: Cluster, need: Need, matters: Callable[[str], bool], usual: Sequence[str]) -> list[bytes]:
    """Only the controller's objects are fetched; of the others, at most the names are seen."""
    try:
        names: Sequence[str] = list(filter(matters, cluster.names(need.kind, need.namespace)))
    except ForbiddenError:
        names = usual
    found = []
    for name in names:
        with suppress(ForbiddenError):
            found.append(cluster.get(need.kind, need.namespace, name))
    return list(filter(None, found))
