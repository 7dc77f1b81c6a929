"""Which artifacts Argo's artifact collection is responsible for."""

from dataclasses import dataclass

from reconciler.argo.analysis.outputs import recorded_outputs
from reconciler.argo.case import Case
from reconciler.argo.objects import Json, Node, Workflow, mapping, mappings, text
from reconciler.argo.spec.templates import all_templates, template_of

STRATEGIES = ("OnWorkflowCompletion", "OnWorkflowDeletion")
_STORES = ("s3", "gcs", "oss", "azure", "hdfs", "artifactory", "http", "plugin")


@dataclass(frozen=True)
class Artifact:
    node: Node
    name: str
    strategy: str
    location: str

    @property
    def bucket_and_key(self) -> tuple[str, str]:
        bucket, _, key = self.location.partition("://")[2].partition("/")
        return bucket, key


def strategy_of(workflow: Workflow, artifact: Json) -> str:
    """When the artifact is collected; empty for never."""
    own = mapping(artifact, "artifactGC")
    general = mapping(workflow.effective_spec, "artifactGC")
    strategy = text(own.get("strategy") or general.get("strategy"))
    return strategy if strategy in STRATEGIES else ""


def collected_in(workflow: Workflow, template: Json) -> list[str]:
    """Names of the template's output artifacts that have a strategy."""
    declared = mappings(mapping(template, "outputs").get("artifacts"))
    return [text(artifact.get("name")) for artifact in declared if strategy_of(workflow, artifact)]


def uses_collection(workflow: Workflow) -> bool:
    return any(collected_in(workflow, template) for template in all_templates(workflow))


def uncollected(case: Case) -> list[Artifact]:
    """Artifacts on record that should be deleted, and have not been."""
    deleted = {pair for task in case.gc_tasks for pair in task.deleted_artifacts()}
    return [
        Artifact(node, text(artifact.get("name")), strategy, location_of(case.workflow, artifact))
        for node in case.workflow.nodes.values()
        if node.type == "Pod" and (node.outputs or node.id in case.task_results)
        for artifact in mappings(recorded_outputs(case, node).get("artifacts"))
        if (strategy := strategy_of(case.workflow, artifact))
        and artifact.get("deleted") is not True
        and (node.id, text(artifact.get("name"))) not in deleted
    ]


def steps_with_unrecorded_artifacts(case: Case) -> list[Node]:
    """Steps that may have uploaded a collected artifact of which there is no record."""
    found = []
    for node in case.workflow.nodes.values():
        if node.type == "Pod" and (node.is_live or node.phase == "Succeeded"):
            template = template_of(case.workflow, node)
            declared = collected_in(case.workflow, template or {})
            recorded = {text(artifact.get("name")) for artifact in node.artifacts}
            if template is None or (declared and (node.is_live or not recorded.issuperset(declared))):
                found.append(node)
    return found


def location_of(workflow: Workflow, artifact: Json) -> str:
    for store in _STORES:
        if own := mapping(artifact, store):
            # An artifact in the default repository records its key alone.
            place = mapping(workflow.status.artifact_repository_ref, "artifactRepository", store) | own
            bucket = text(place.get("bucket") or place.get("container"))
            key = text(own.get("key") or own.get("blob") or own.get("path"))
            return text(own.get("url")) or f"{store}://{bucket}/{key}"
    return "no recorded location"
