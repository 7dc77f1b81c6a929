"""Starting a step again in a new pod, as it was or with changes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

import msgspec

from reconciler.argo import IMAGE_REASONS, Case, Container, Hold, Node, Pod, Workflow, containers_of, template_of
from reconciler.plans import NoPlanError, Plan, Write, difference
from reconciler.plans.changes.draft import Draft
from reconciler.plans.changes.steps import StepChange, change_steps
from reconciler.plans.steps import holding, stopping
from reconciler.plans.steps.goals import StepsStartAgain, template_mark
from reconciler.utils import count, quoted

UNCHANGED = StepChange()


def restart(
    case: Case, nodes: Sequence[Node], now: datetime, change: StepChange = UNCHANGED, action: str = holding.RESTART
) -> Plan:
    title = "Restart the step" if len(nodes) == 1 else f"Restart {count(len(nodes), 'step')}"
    plan = stopping.stopping_plan(case, action, title, nodes, now, "Set the step to Pending, and lift the suspension")
    if not (pods := holding.pods_of(case, nodes)) and not change:
        raise NoPlanError("The step has no pod yet, so there is nothing to restart.")
    draft = _draft(case, nodes, change)
    if change and not draft.differences:
        raise NoPlanError("The step has that image already.")
    goal = StepsStartAgain(
        {node.id: node.started_at for node in nodes},
        tuple(pod.meta.uid for pod in pods),
        template_mark(template_of(case.workflow, nodes[0])) if change else "",
        change.container if change.image else "",
    )
    names = quoted(node.label for node in nodes)
    again = f"Argo then starts {names} from its beginning, in a new pod. That uses up no retry."
    twice = ("Whatever it has done so far is done again.",) if plan.costs else ()
    return draft.described_in(replace(plan, effects=(*plan.effects, again), costs=(*plan.costs, *twice), goal=goal))


def last_write(case: Case, hold: Hold, nodes: Sequence[Node], change: StepChange, now: datetime) -> Write:
    edits = difference(msgspec.json.decode(case.workflow.raw), _draft(case, nodes, change).document) if change else {}
    fields = {node.id: holding.restarted(now) for node in nodes}
    return holding.finish(case.workflow, hold, fields, "Set the step to Pending, and lift the suspension", edits)


def bad_images(workflow: Workflow, pods: Mapping[str, Pod]) -> list[tuple[Node, Container]]:
    """Return the steps' own containers that wait for an image which cannot be had."""
    steps = ((node, pods.get(node.id)) for node in workflow.live_nodes if node.type == "Pod")
    waiting = (
        (node, container)
        for node, pod in steps
        if pod
        for container in pod.containers
        if container.reason in IMAGE_REASONS
    )
    return [
        (node, container) for node, container in waiting if container.name in containers_of(template_of(workflow, node))
    ]


def _draft(case: Case, nodes: Sequence[Node], change: StepChange) -> Draft:
    if not change:
        return Draft(case, {})
    draft = Draft.of(case)
    by_template = {id(template_of(case.workflow, node)): node for node in reversed(nodes)}
    for node in by_template.values():
        change_steps(draft, [node], change)
    return draft
