"""Workflows that a run has created with a resource step, and now waits for."""

import re

from reconciler.argo.objects import Workflow, mapping, text
from reconciler.argo.spec.templates import template_of

# A manifest holds {{tags}}, so it need not be YAML yet.
_KIND = re.compile(r"""\bkind["']? {0,9}: {0,9}["']?Workflow\b""")
_NAME = re.compile(r"""\b(?:generateName|name)["']? {0,9}: {0,9}["']?((?:[a-z0-9.-]|\{\{workflow\.name\}\}){0,253})""")


def awaited_children(workflow: Workflow) -> tuple[str, ...]:
    """How their names begin. Nothing unless waiting for them is all that the run does."""
    if not workflow.live_nodes or b"successCondition" not in workflow.raw:
        return ()
    prefixes = set()
    for node in workflow.live_nodes:
        if node.is_group or node.daemoned:
            continue
        resource = mapping(template_of(workflow, node), "resource")
        manifest = text(resource.get("manifest"))
        if node.phase != "Running" or not resource.get("successCondition") or not _KIND.search(manifest):
            return ()
        named = _NAME.search(manifest, max(0, manifest.find("metadata")))
        prefixes.add(named[1].replace("{{workflow.name}}", workflow.name) if named else "")
    return tuple(sorted(prefixes))
