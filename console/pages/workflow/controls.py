"""The buttons at the top of a run's page."""

from collections import defaultdict
from dataclasses import dataclass, replace
from decimal import Decimal
from urllib.parse import urlencode

from console import site
from console.live.regions import Region, region
from console.services.runs import Run
from reconciler import Actor, Role
from reconciler.actions.definition import Definition
from reconciler.actions.offers import definitions
from reconciler.argo import BAD, Node, container_as_run, scaled, steps_named, waiting_steps
from reconciler.argo import workflow as argo
from reconciler.models import Workflow
from reconciler.plans.changes.amounts import amount_of
from reconciler.plans.reruns import retrying
from reconciler.plans.reruns.retrying import why_no_retry
from reconciler.plans.steps import holding
from reconciler.plans.steps.stopping import running_steps
from reconciler.policy.authority import why_not_allowed
from reconciler.rules.failures import failure_of
from reconciler.utils import listed

# The first two that apply are buttons, and the rest are under "More".
_WHILE_IT_IS_STUCK = ("approve", "reject", "resume")
_WHILE_IT_RUNS = (*_WHILE_IT_IS_STUCK, "stop", "suspend")
_AFTER_THE_END = ("retry", "resubmit")
_CALLED_FOR = ("approve", "resume", "retry")


def why_not_theirs(actor: Actor, row: Workflow, role: Role = Role.OPERATOR) -> str:
    """A console that is read-only still shows previews."""
    return why_not_allowed(replace(actor, cluster=row.cluster_id, is_read_only=False), role, row.namespace)


@dataclass(frozen=True)
class Control:
    definition: Definition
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


def controls(actor: Actor, row: Workflow, run: Run, has_a_finding: bool) -> Region:
    """Only the actions that apply. A finding's first remedy is the page's primary action, where there is one."""
    out_of_reach = "This run has left the cluster." if row.gone_at else site.current().why_out_of_reach(row)
    workflow = replace(run.workflow, is_archived=row.gone_at is not None)
    offered = {}
    withheld = defaultdict(list)
    for name, definition in definitions().items():
        unreachable = site.current().why_no_action(row) if definition.reaches_archive else out_of_reach
        why_not = unreachable or definition.why_not(workflow)
        if why_not or (definition.needs_stuck_run and not row.stuck_kind):
            continue
        if not_theirs := why_not_theirs(actor, row, definition.role):
            withheld[not_theirs].append(definition.verb)
        else:
            offered[name] = Control(definition, definition.suggestions(workflow))
    hints = [f"{listed(verbs, most=len(verbs)).capitalize()}: {why}" for why, verbs in withheld.items()]
    if row.phase in BAD and (why_not := why_no_retry(workflow)):  # it is what people look for on a failed run
        hints.append(f"It cannot be retried. {why_not}")
    more_memory = _more_memory(run) if retrying.NAME in offered else ""
    unfinished = _WHILE_IT_IS_STUCK if has_a_finding else _WHILE_IT_RUNS
    usual = _AFTER_THE_END if row.is_terminal or row.gone_at else unfinished
    buttons = [offered.pop(name) for name in [name for name in usual if name in offered][: 1 if more_memory else 2]]
    is_called_for = bool(buttons) and buttons[0].definition.name in _CALLED_FOR
    context = {
        "row": row,
        "out_of_reach": out_of_reach,
        "buttons": buttons,
        "others": offered.values(),
        "hints": hints,
        "more_memory": more_memory,
        "has_a_primary": not has_a_finding and (is_called_for or more_memory),
    }
    return region("controls", "workflow/controls.html", context)


def _more_memory(run: Run) -> str:
    """Return the query that fills in a retry with twice the memory, if the run failed for want of it."""
    cause, node = failure_of(run.workflow, run.pods)
    if not (node and cause.is_out_of_memory):
        return ""
    _, resources = container_as_run(run.workflow, node, run.pods.get(node.id))
    doubled = scaled(amount_of(resources, "memory"), Decimal(2))
    return urlencode({"param-of_step": cause.step, "param-memory": doubled or "2x"})
