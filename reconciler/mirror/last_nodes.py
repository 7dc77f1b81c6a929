"""Offloaded nodes come and go with Argo's database, while the workflow stays the same. The stored graph must not."""

from reconciler.argo import with_last_known_nodes
from reconciler.argo import workflow as argo
from reconciler.models import Workflow, WorkflowBody, decompress


def manifest_to_store(row: Workflow, workflow: argo.Workflow) -> tuple[bytes, bool]:
    """The manifest, and whether it may differ from the stored one even if the row does not."""
    if not row.pk or not workflow.is_offloaded:
        return workflow.raw, False
    if workflow.nodes_known and row.resource_version != workflow.meta.resource_version:
        return workflow.raw, True
    body = WorkflowBody.objects.filter(workflow=row).first()
    stored = decompress(body.manifest) if body else b""
    if workflow.nodes_known or not stored:
        return workflow.raw, workflow.raw != stored
    manifest = with_last_known_nodes(workflow, argo.Workflow.parse(stored))
    return manifest, manifest != stored
