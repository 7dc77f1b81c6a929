"""What the workflows of a cluster share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from reconciler.argo import keys
from reconciler.argo.controller import USUAL_NAMESPACE, ControllerConfig
from reconciler.argo.kinds import Kind
from reconciler.argo.resources import Cron, Template
from reconciler.argo.types import latest, mapping, text
from reconciler.argo.workflow import Workflow
from reconciler.config import Settings

ALL_NAMESPACES = ""

Name = tuple[str, str]  # namespace and name


@dataclass(frozen=True)
class Fleet:
    settings: Settings
    listed: frozenset[tuple[Kind, str]] = frozenset()  # for these kinds and namespaces, absent means absent
    templates: Mapping[Name, Template] = field(default_factory=dict)  # cluster templates have no namespace
    crons: Mapping[Name, Cron] = field(default_factory=dict)
    newest_cron_runs: Mapping[Name, datetime] = field(default_factory=dict)
    controllers: tuple[ControllerConfig, ...] = ()

    def knows(self, kind: Kind, namespace: str) -> bool:
        return (kind, ALL_NAMESPACES) in self.listed or (kind, namespace) in self.listed

    def controller_of(self, workflow: Workflow) -> ControllerConfig | None:
        """The settings that govern a workflow, or None when they were not seen or are ambiguous."""
        instance = workflow.meta.labels.get(keys.INSTANCE, "")
        candidates = [each for each in self.controllers if each.instance_id == instance]
        for each in candidates:
            if (each.namespace, each.name) == self.settings.controller_configmap:
                return each
        if self.settings.controller_configmap:
            return None
        for namespace in (workflow.namespace, USUAL_NAMESPACE):
            if found := [each for each in candidates if each.namespace == namespace]:
                agree = all(
                    (e.referencing, e.default_spec) == (found[0].referencing, found[0].default_spec) for e in found
                )
                return found[0] if agree else None
        return None

    def has_later_run(self, workflow: Workflow) -> bool | None:
        """Whether its CronWorkflow has started another run since. None when that cannot be told."""
        if not workflow.cron:
            return False
        name, created = (workflow.namespace, workflow.cron), workflow.meta.creation_timestamp
        cron = self.crons.get(name)
        newest = latest(self.newest_cron_runs.get(name), cron.status.last_scheduled_time if cron else None)
        if created and newest and newest > created:
            return True
        # Finished runs are pruned, so only the cron's own record proves that there was none.
        return False if created and (cron or self.knows(Kind.CRON, workflow.namespace)) else None


def template_reference(workflow: Workflow) -> tuple[Kind, Name] | None:
    reference = mapping(workflow.spec, "workflowTemplateRef")
    if not (name := text(reference.get("name"))):
        return None
    if reference.get("clusterScope") is True:
        return Kind.CLUSTER_TEMPLATE, (ALL_NAMESPACES, name)
    return Kind.TEMPLATE, (workflow.namespace, name)
