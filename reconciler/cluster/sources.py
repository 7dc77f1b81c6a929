"""The templates and the controller's settings that a change to a run is checked against.

Diagnosis reads neither for a run that has ended, and an archived copy has none.
"""

from dataclasses import replace

from reconciler.argo import Case, Inventory, Kind, Need, controller_namespaces, templates_used_by
from reconciler.cluster.interface import Cluster
from reconciler.cluster.lookups import satisfy
from reconciler.conf import Settings


class Sources:
    """It reads each once, however many runs it is asked about."""

    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self.settings = settings
        self._cluster = cluster
        self._inventory = Inventory(settings)
        self._asked: set[Need] = set()

    def added_to(self, case: Case) -> Case:
        namespaces = controller_namespaces(case.workflow.namespace, self.settings)
        needs = {Need(kind, namespace) for kind in (Kind.DEPLOYMENT, Kind.CONFIG_MAP) for namespace in namespaces}
        needs |= {Need(kind, *name) for kind, name in templates_used_by(case.workflow)}
        satisfy(self._cluster, self._inventory, needs - self._asked)
        self._asked |= needs
        read = self._inventory.fleet
        fleet = case.fleet
        templates = {kind: read.shared.get(kind, {}) for kind in (Kind.TEMPLATE, Kind.CLUSTER_TEMPLATE)}
        answered = {**fleet.answered, **read.answered}
        deployments = {**fleet.plain(Kind.DEPLOYMENT), **read.plain(Kind.DEPLOYMENT)}
        shared = {**fleet.shared, **templates, Kind.DEPLOYMENT: deployments}
        return replace(
            case, fleet=replace(fleet, controllers=read.controllers, answered=answered, shared=shared, _indexes={})
        )
