"""Finding the controllers of a cluster, with whatever rights there are."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from reconciler.argo import (
    LEASE_PREFIX,
    STOCK_NAME,
    USUAL_PREFIXES,
    ConfigMap,
    Controller,
    ControllerConfig,
    Kind,
    Name,
    Plain,
    Run,
    UnreadableError,
    config_name,
    controllers_among,
    decode,
    is_controller_config,
    is_controller_lease,
    is_held_by,
    keys,
    lease_name,
    mappings,
    text,
    version_of_image,
)
from reconciler.cluster.errors import ForbiddenError
from reconciler.cluster.interface import Cluster
from reconciler.conf import Settings

T = TypeVar("T")

_RUNS_ASKED = 3


@dataclass(frozen=True)
class Discovery:
    controllers: list[Controller]
    configs: list[ControllerConfig]
    is_complete: bool  # every namespace was searched, so a controller that is not here does not exist


def discover(cluster: Cluster, served: Sequence[str], settings: Settings) -> Discovery:
    named = {settings.controller_configmap} if settings.controller_configmap else set()
    search = _Search(cluster, {*settings.controller_homes, *filter(None, served)})

    places = search.places(Kind.DEPLOYMENT, [prefix + LEASE_PREFIX for prefix in USUAL_PREFIXES])
    lease_places = {place for place in search.places(Kind.LEASE, [LEASE_PREFIX]) if is_controller_lease(place[1])}
    leases = search.read(Kind.LEASE, lease_places, Plain)
    deployments = search.read(Kind.DEPLOYMENT, {place for place in places if _may_be_controller(place, leases)}, Plain)

    places = search.places(Kind.CONFIG_MAP, [prefix + STOCK_NAME for prefix in USUAL_PREFIXES])
    named |= {place for place in places if is_controller_config(place[1])}
    named |= {(deployment.meta.namespace, config_name(deployment)) for deployment in deployments}
    configs = list(_configs(search.read(Kind.CONFIG_MAP, named, ConfigMap)))

    # Without the right to list Leases, the name of one with an instance ID is known only now.
    more = {(config.namespace, lease_name(config.instance_id)) for config in configs if config.instance_id}
    leases += search.read(Kind.LEASE, more - lease_places, Plain)

    controllers: list[Controller] = []
    for namespace in sorted(
        {source.meta.namespace for source in leases + deployments} | {c.namespace for c in configs}
    ):
        controllers += controllers_among(
            [lease for lease in leases if lease.meta.namespace == namespace],
            [deployment for deployment in deployments if deployment.meta.namespace == namespace],
            [config for config in configs if config.namespace == namespace],
            search.began_at,
        )
    return Discovery(controllers, configs, search.is_complete)


def with_executor_version(cluster: Cluster, controller: Controller, newest_first: Iterable[Run]) -> Controller:
    """A controller gives its pods an executor of its own version, unless it is told otherwise."""
    if controller.version or controller.instance_id is None:
        return controller
    runs = [run for run in newest_first if run.phase and controller.may_run(run.namespace, run.instance)]
    for run in runs[:_RUNS_ASKED]:
        with suppress(ForbiddenError, UnreadableError):
            for raw in cluster.list(Kind.POD, run.namespace, f"{keys.WORKFLOW}={run.name}").items:
                spec = decode(raw, Plain).spec
                for container in mappings(spec.get("containers")) + mappings(spec.get("initContainers")):
                    image = text(container.get("image"))
                    if (container.get("name") == "wait" or "argoexec" in image) and version_of_image(image):
                        return replace(controller, version=version_of_image(image), version_from="executor")
    return controller


class _Search:
    def __init__(self, cluster: Cluster, fallback: set[str]) -> None:
        self._cluster = cluster
        self._fallback = fallback
        self.is_complete = True
        self.began_at = cluster.now()  # a slow search must not make a Lease look old

    def places(self, kind: Kind, usual_names: Sequence[str]) -> set[Name]:
        """Listed everywhere, or else in the likely namespaces, or else guessed."""
        with suppress(ForbiddenError):
            return set(self._cluster.places(kind, ""))
        self.is_complete = False
        found = set()
        for namespace in self._fallback:
            try:
                found.update(self._cluster.places(kind, namespace))
            except ForbiddenError:
                found.update((namespace, name) for name in usual_names)
        return found

    def read(self, kind: Kind, places: set[Name], shape: type[T]) -> list[T]:
        found = []
        for place in sorted(places):
            try:
                if raw := self._cluster.get(kind, *place):
                    found.append(decode(raw, shape))
                    self._fallback.add(place[0])
            except (ForbiddenError, UnreadableError):
                self.is_complete = False
        return found


def _may_be_controller(place: Name, leases: Sequence[Plain]) -> bool:
    namespace, name = place
    return LEASE_PREFIX in name or any(
        lease.meta.namespace == namespace and is_held_by(lease, name) for lease in leases
    )


def _configs(config_maps: Iterable[ConfigMap]) -> Iterator[ControllerConfig]:
    for config_map in config_maps:
        with suppress(UnreadableError):  # its settings stay unknown
            yield ControllerConfig.of(config_map)
