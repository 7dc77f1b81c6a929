"""What the workflows of a cluster share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

from reconciler.argo.fleet.controller_config import ControllerConfig, lease_name
from reconciler.argo.fleet.deployments import controller_in, managed_by
from reconciler.argo.fleet.runs import Run
from reconciler.argo.objects import ConfigMap, Cron, Event, Kind, Plain, Template, Workflow, latest, mapping, text
from reconciler.conf import Settings

T = TypeVar("T")

ALL_NAMESPACES = ""

Name = tuple[str, str]  # namespace and name


class Need(NamedTuple):
    """An object to look up. With no name: those of the controller, or for Events the warnings about pods."""

    kind: Kind
    namespace: str
    name: str = ""

    @property
    def is_for_settings(self) -> bool:
        return self.kind in (Kind.CONFIG_MAP, Kind.DEPLOYMENT) and not self.name


@dataclass(frozen=True, eq=False)
class Fleet:
    settings: Settings
    listed: frozenset[tuple[Kind, str]] = frozenset()  # for these kinds and namespaces, absent means absent
    answered: Mapping[Need, datetime] = field(default_factory=dict)  # when each was read, by the cluster's clock
    shared: Mapping[Kind, Mapping[Name, Any]] = field(default_factory=dict)
    runs: Mapping[Name, Run] = field(default_factory=dict)
    controllers: tuple[ControllerConfig, ...] = ()
    released_at: Mapping[str, datetime] = field(default_factory=dict)  # by lock; only a watcher sees it happen
    _indexes: dict[Callable[["Fleet"], Any], Any] = field(default_factory=dict, repr=False)

    def knows(self, kind: Kind, namespace: str, name: str = "") -> bool:
        """Whether an object that is not here does not exist."""
        is_listed = (kind, ALL_NAMESPACES) in self.listed or (kind, namespace) in self.listed
        return is_listed or bool(name and Need(kind, namespace, name) in self.answered)

    def index(self, build: Callable[["Fleet"], T]) -> T:
        """What `build` makes of the whole fleet, worked out once for all Cases, which keeps diagnosis linear."""
        if build not in self._indexes:
            self._indexes[build] = build(self)
        return cast(T, self._indexes[build])

    def plain(self, kind: Kind) -> Mapping[Name, Plain]:
        return self.shared.get(kind, {})

    @property
    def crons(self) -> Mapping[Name, Cron]:
        return self.shared.get(Kind.CRON, {})

    @property
    def config_maps(self) -> Mapping[Name, ConfigMap]:
        return self.shared.get(Kind.CONFIG_MAP, {})

    @property
    def events(self) -> Mapping[Name, Event]:
        return self.shared.get(Kind.EVENT, {})

    @cached_property
    def templates(self) -> Mapping[Name, Template]:
        """Cluster templates have no namespace."""
        return {**self.shared.get(Kind.TEMPLATE, {}), **self.shared.get(Kind.CLUSTER_TEMPLATE, {})}

    @cached_property
    def newest_cron_runs(self) -> Mapping[Name, datetime | None]:
        newest: dict[Name, datetime | None] = {}
        for run in self.runs.values():
            if run.cron:
                newest[run.namespace, run.cron] = latest(newest.get((run.namespace, run.cron)), run.created_at)
        return newest

    def homes_of(self, workflow: Workflow) -> list[str]:
        """Where its controller may be: in its own namespace, or in the first of the usual ones that has one for it."""
        if self.settings.controller_configmap:
            return [self.settings.controller_configmap[0]]
        usual = [home for home in self.settings.controller_namespaces if self._may_serve(home, workflow.namespace)]
        lease = lease_name(workflow.instance)
        configured = {
            controller.namespace for controller in self.controllers if controller.instance_id == workflow.instance
        }
        inhabited = [home for home in usual if home in configured or (home, lease) in self.plain(Kind.LEASE)]
        return [workflow.namespace, *(inhabited[:1] or usual)]

    def _may_serve(self, home: str, namespace: str) -> bool:
        """Kubeflow's controller, for one, often manages only its own namespace."""
        managed = self.index(_managed_namespaces).get(home)
        return not managed or not managed.isdisjoint((None, ALL_NAMESPACES, namespace))

    def controller_of(self, workflow: Workflow) -> ControllerConfig | None:
        """The settings that govern a workflow, or None when they were not seen or are ambiguous."""
        candidates = [controller for controller in self.controllers if controller.instance_id == workflow.instance]
        for candidate in candidates:
            if (candidate.namespace, candidate.name) == self.settings.controller_configmap:
                return candidate
        if self.settings.controller_configmap:
            return None
        for namespace in self.homes_of(workflow):
            if found := [candidate for candidate in candidates if candidate.namespace == namespace]:
                agree = all(
                    (e.referencing, e.default_spec) == (found[0].referencing, found[0].default_spec) for e in found
                )
                return found[0] if agree else None
        return None

    def has_later_run(self, workflow: Workflow) -> bool | None:
        """Whether its CronWorkflow has started another run since. None when that cannot be told."""
        if not workflow.cron:
            return False
        name = (workflow.namespace, workflow.cron)
        created = workflow.meta.creation_timestamp
        cron = self.crons.get(name)
        newest = latest(self.newest_cron_runs.get(name), cron.status.last_scheduled_time if cron else None)
        if created and newest and newest > created:
            return True
        # Finished runs are pruned, so only the cron's own record proves that there was none.
        return False if created and (cron or self.knows(Kind.CRON, workflow.namespace)) else None


def _managed_namespaces(fleet: Fleet) -> Mapping[str, set[str | None]]:
    found = dict[str, set[str | None]]()
    for (home, _), deployment in fleet.plain(Kind.DEPLOYMENT).items():
        if controller_in(deployment):
            found.setdefault(home, set()).add(managed_by(deployment))
    return found


def template_reference(workflow: Workflow) -> tuple[Kind, Name] | None:
    reference = mapping(workflow.spec, "workflowTemplateRef")
    if not (name := text(reference.get("name"))):
        return None
    if reference.get("clusterScope") is True:
        return Kind.CLUSTER_TEMPLATE, (ALL_NAMESPACES, name)
    return Kind.TEMPLATE, (workflow.namespace, name)


def templates_used_by(workflow: Workflow) -> list[tuple[Kind, Name]]:
    """Return the one that it was made from, and those that its steps have called."""
    scopes = (key.split("/")[:2] for key in workflow.status.stored_templates if key.count("/") > 1)
    called = [
        (Kind.CLUSTER_TEMPLATE, (ALL_NAMESPACES, name))
        if scope == "cluster"
        else (Kind.TEMPLATE, (workflow.namespace, name))
        for scope, name in scopes
        if name
    ]
    return list(dict.fromkeys([*filter(None, [template_reference(workflow)]), *called]))
