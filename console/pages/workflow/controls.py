"""The buttons at the top of a run's page."""

from dataclasses import dataclass, replace
from decimal import Decimal
from urllib.parse import urlencode

from console import site
from console.live.regions import Region, region
from console.services.runs import Run
from reconciler import Actor, Role
from reconciler.actions.definition import Definition
from reconciler.actions.offers import definitions
from reconciler.argo import Node, container_as_run, scaled, steps_named, waiting_steps
from reconciler.argo import workflow as argo
from reconciler.models import Workflow
from reconciler.plans.changes.amounts import amount_of
from reconciler.plans.reruns import retrying
from reconciler.plans.reruns.retrying import why_no_retry
from reconciler.plans.steps import holding
from reconciler.plans.steps.stopping import running_steps
from reconciler.policy.authority import why_not_allowed
from reconciler.rules.failures import failure_of


def why_not_theirs(actor: Actor, row: Workflow, role: Role = Role.OPERATOR) -> str:
    """A console that is read-only still shows previews."""
    return why_not_allowed(replace(actor, cluster=row.cluster_id, is_read_only=False), role, row.namespace)


@dataclass(frozen=True)
class Control:
    definition: Definition
    why_not: str
    suggestions: list[str]


def can_retry_a_step(actor: Actor, row: Workflow, workflow: argo.Workflow) -> bool:
    reason = why_no_retry(replace(workflow, is_archived=row.gone_at is not None), from_a_step=True)
    return not (reason or site.current().why_no_action(row) or why_not_theirs(actor, row))


def actions_on(node: Node | None, actor: Actor, row: Workflow, workflow: argo.Workflow) -> list[Definition]:
    """Return those that apply to the step that is selected on the graph."""
    if node is None or row.gone_at or site.current().why_no_action(row) or why_not_theirs(actor, row):
        return []
    runs = len(steps_named(workflow, node.id, running_steps(workflow))) == 1
    waits = len(steps_named(workflow, node.id, waiting_steps(workflow))) == 1
    names = [holding.RESTART, holding.SKIP, holding.FAIL] * runs + ["approve", "reject"] * waits
    return [definitions()[name] for name in names if not definitions()[name].why_not(workflow)]


def controls(actor: Actor, row: Workflow, run: Run) -> Region:
    out_of_reach = "This run has left the cluster." if row.gone_at else site.current().why_out_of_reach(row)
    workflow = replace(run.workflow, is_archived=row.gone_at is not None)
    shown = []
    for definition in definitions().values():
        unreachable = site.current().why_no_action(row) if definition.reaches_archive else out_of_reach
        why_not = unreachable or definition.why_not(workflow) or why_not_theirs(actor, row, definition.role)
        is_needless = definition.is_listed_only_if_it_applies and (row.gone_at or definition.why_not(workflow))
        if not is_needless and (not definition.needs_stuck_run or (row.stuck_kind and not why_not)):
            shown.append(Control(definition, why_not, definition.suggestions(workflow)))
    can_retry = any(control.definition.name == retrying.NAME and not control.why_not for control in shown)
    more_memory = _more_memory(run) if can_retry else ""
    context = {"row": row, "out_of_reach": out_of_reach, "controls": shown, "more_memory": more_memory}
    return region("controls", "workflow/controls.html", context)


def _more_memory(run: Run) -> str:
    """Return the query that fills in a retry with twice the memory, if the run failed for want of it."""
    cause, node = failure_of(run.workflow, run.pods)
    if not (node and cause.is_out_of_memory):
        return ""
    _, resources = container_as_run(run.workflow, node, run.pods.get(node.id))
    doubled = scaled(amount_of(resources, "memory"), Decimal(2))
    return urlencode({"param-of_step": cause.step, "param-memory": doubled or "2x"})
