"""Which clusters a command works on, by its flags and REFLOAT_CLUSTERS."""

from argparse import Namespace
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from reconciler import RefloatError
from reconciler.conf import NamedCluster, Settings
from reconciler.utils import is_namespace, is_object_name, listed

if TYPE_CHECKING:
    from reconciler.client.console import Console
    from reconciler.cluster.interface import Cluster


@dataclass(frozen=True)
class Source:
    cluster: "Cluster"
    namespaces: list[str]  # one empty name for all of them
    context: str | None  # what another command needs as --context to reach it


def console_for(options: Namespace, settings: Settings) -> "Console | None":
    """Return the console that the command is to work through, in place of a cluster and a database."""
    if not (url := options.server or settings.server):
        return None
    if not settings.token:
        raise RefloatError(f"Set REFLOAT_TOKEN to a token for {url}; its Account page makes one.")
    if getattr(options, "grace", None) is not None:
        raise RefloatError("A console judges by its own grace periods; leave out --grace.")
    from reconciler.client.console import Console

    return Console(url, settings.token)


def settings_for(options: Namespace, settings: Settings) -> Settings:
    """Those of the one cluster that a command works on. With several, each pass or watcher asks for its own."""
    chosen = _matching(getattr(options, "context", None), settings)
    return settings.of_cluster(chosen[0].name) if len(chosen) == 1 else settings


def every_source(options: Namespace, settings: Settings) -> list[Source]:
    asked = list(dict.fromkeys(options.namespace))
    if not settings.clusters:
        return [Source(_cluster(options.context, settings), asked or [""], options.context)]
    chosen = _chosen(options.context, settings)
    return [
        Source(_named(named, settings, len(chosen) > 1), asked or list(named.namespaces) or [""], named.name)
        for named in chosen
    ]


def one_source(options: Namespace, settings: Settings) -> Source:
    _require_one(options, settings)
    return every_source(options, settings)[0]


def connect(options: Namespace, settings: Settings) -> "Cluster":
    _require_one(options, settings)
    if settings.clusters:
        return _named(_chosen(options.context, settings)[0], settings, is_one_of_many=False)
    return _cluster(options.context, settings)


def _require_one(options: Namespace, settings: Settings) -> None:
    """Not the current context, which another terminal may have changed."""
    if len(settings.clusters) > 1 and not options.context:
        raise RefloatError(f"REFLOAT_CLUSTERS names {_names(settings)}; choose one with --context.")


def _matching(wanted: str | None, settings: Settings) -> list[NamedCluster]:
    by_name = [cluster for cluster in settings.clusters if wanted in (None, cluster.name)]
    return by_name or [cluster for cluster in settings.clusters if cluster.context == wanted]


def _chosen(wanted: str | None, settings: Settings) -> list[NamedCluster]:
    if chosen := _matching(wanted, settings):
        return chosen
    raise RefloatError(f"REFLOAT_CLUSTERS has no cluster or context {wanted!r}; it names {_names(settings)}.")


def _names(settings: Settings) -> str:
    return listed((cluster.name for cluster in settings.clusters), most=20)


def _named(named: NamedCluster, settings: Settings, is_one_of_many: bool) -> "Cluster":
    return _cluster(named.context, replace(settings.of_cluster(named.name), cluster_name=named.name), is_one_of_many)


def _cluster(context: str | None, settings: Settings, is_one_of_many: bool = False) -> "Cluster":
    from reconciler.cluster.client.kube import KubeCluster  # the client is slow to import

    cluster = KubeCluster(context, settings, is_one_of_many)
    if not settings.argo_database_url:
        return cluster
    from reconciler.cluster.offloading import ClusterWithNodes

    return ClusterWithNodes(cluster, settings.argo_database_url, settings)


def workflow_name(text: str, options: Namespace, cluster: "Cluster | None") -> tuple[str, str]:
    """Without a cluster, as through a console, there is no default namespace."""
    namespace, _, name = text.rpartition("/")
    if namespace and options.namespace and namespace != options.namespace:
        raise RefloatError(f"{text} and -n {options.namespace} name different namespaces; give only one.")
    namespace = namespace or options.namespace or (cluster.identity.default_namespace if cluster else "")
    if not is_namespace(namespace) or not is_object_name(name):
        raise RefloatError(f"{text!r} is not a workflow's name; write NAMESPACE/NAME, or -n NAMESPACE NAME.")
    return namespace, name
