"""What the preview of a retry says."""

from collections.abc import Iterator

from reconciler.argo import (
    Case,
    Node,
    Pod,
    Workflow,
    drift_of,
    has_exit_hook,
    mapping,
    mappings,
    strategy_of,
    templates_used_by,
    text,
)
from reconciler.plans.changes.latest import has_changed
from reconciler.plans.reruns import resubmission
from reconciler.plans.reruns.rewinding import Rewind
from reconciler.utils import count, listed, quoted

_STEPS = frozenset({"Pod", "HTTP", "Plugin", "Suspend"})


def pods_to_delete(case: Case, undone: Rewind) -> list[Pod]:
    """An archived run's are only on record."""
    return [] if case.workflow.is_archived else [p for p in case.pods if p.node_id in undone.dropped or p.is_gc]


def effects(case: Case, undone: Rewind, takes_latest_template: bool) -> Iterator[str]:
    workflow = case.workflow
    if workflow.is_archived:
        yield "It is created again under the same name, as a new run. This record stays as it is."
    if not workflow.nodes:
        yield "No step had started, so it runs from the beginning."
    if again := [node for node in _steps_again(workflow, undone) if not _is_in_handler(workflow, node)]:
        yield f"Argo runs {quoted(node.label for node in again)} again, and then whatever has not run yet."
    kept = [node for key, node in workflow.nodes.items() if key not in undone.dropped and node.type in _STEPS]
    if succeeded := sum(node.phase == "Succeeded" for node in kept):
        yield f"It keeps the results of {count(succeeded, 'step')} that succeeded."
    if (used := templates_used_by(workflow)) and not takes_latest_template:
        yield f"It uses template {listed(name[1] for _, name in used)} as it was when the run began."
    if has_exit_hook(workflow.effective_spec):
        yield "Its exit handler runs again at the end."
    yield from resubmission.lost_owners(workflow)


def costs(case: Case, undone: Rewind) -> Iterator[str]:
    """None holds a count, so that a retry which has deleted some pods costs no more than was agreed."""
    if pods_to_delete(case, undone):
        yield "The pods of the first try that are listed here are deleted, and their logs with them."
    if _repeated(case.workflow, undone):
        yield resubmission.REPEATS_WORK


def losses(case: Case, undone: Rewind) -> Iterator[str]:
    yield from sorted(f"Pod {pod.meta.name}" for pod in pods_to_delete(case, undone))
    yield from sorted(f"Result of {node.name}" for node in _repeated(case.workflow, undone))


def cautions(case: Case, undone: Rewind, takes_latest_template: bool) -> Iterator[str]:
    if collected := _collected(case.workflow, undone):
        names = listed(f'{name} of "{node.label}"' for node, name in collected)
        yield (
            f"Artifact GC has deleted, or was due to delete, {names}. A step that reads such an output will fail; "
            f'to make it again, retry from "{collected[0][0].label}".'
        )
    if claims := _lost_claims(case.workflow):
        yield f"The volume {quoted(claims)} has been deleted, so the steps that run again find it empty."
    if failed := [node for node in undone.left_failed if not node.is_group] or undone.left_failed:
        yield f"{quoted(node.label for node in failed)} stays failed, so the run may fail again; retry from it instead."
    is_refused_by_secure = (drift := drift_of(case)) is not None and drift.is_seen
    if not takes_latest_template and (is_refused_by_secure or has_changed(case)):
        secure = " A controller set to Secure fails it again." if is_refused_by_secure else ""
        yield f"Its template has changed since, and this does not use the change.{secure} Take the latest template."
    yield from resubmission.cautions(case)


def _steps_again(workflow: Workflow, undone: Rewind) -> list[Node]:
    return [node for key, node in workflow.nodes.items() if key in undone.dropped and node.type in _STEPS]


def _is_in_handler(workflow: Workflow, node: Node) -> bool:
    return node.name.startswith(f"{workflow.name}.onExit")


def _repeated(workflow: Workflow, undone: Rewind) -> list[Node]:
    """Exit handlers are meant to follow every try."""
    return [n for n in _steps_again(workflow, undone) if n.phase == "Succeeded" and ".onExit" not in n.name]


def _collected(workflow: Workflow, undone: Rewind) -> list[tuple[Node, str]]:
    processed = workflow.status.gc.strategies_processed
    return [
        (node, text(artifact.get("name")))
        for key, node in workflow.nodes.items()
        if node.type == "Pod" and key not in undone.dropped
        for artifact in node.artifacts
        if artifact.get("deleted") is True
        or ((strategy := strategy_of(workflow, artifact)) and (workflow.is_archived or processed.get(strategy)))
    ]


def _lost_claims(workflow: Workflow) -> list[str]:
    always_deleted = mapping(workflow.effective_spec, "volumeClaimGC").get("strategy") == "OnWorkflowCompletion"
    if not (workflow.is_archived or always_deleted or workflow.status.phase == "Succeeded"):
        return []
    return [
        text(mapping(claim, "metadata").get("name"))
        for claim in mappings(workflow.effective_spec.get("volumeClaimTemplates"))
    ]
