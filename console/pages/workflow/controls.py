"""The buttons at the top of a run's page."""

from dataclasses import dataclass, replace

from console import site
from console.live.regions import Region, region
from reconciler import Actor, Role
from reconciler.actions.definition import Definition
from reconciler.actions.offers import definitions
from reconciler.argo import workflow as argo
from reconciler.models import Workflow
from reconciler.plans.reruns.retrying import why_no_retry
from reconciler.policy.authority import why_not_allowed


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


def controls(actor: Actor, row: Workflow, workflow: argo.Workflow) -> Region:
    out_of_reach = "This run has left the cluster." if row.gone_at else site.current().why_out_of_reach(row)
    workflow = replace(workflow, is_archived=row.gone_at is not None)
    shown = []
    for definition in definitions().values():
        unreachable = site.current().why_no_action(row) if definition.reaches_archive else out_of_reach
        why_not = unreachable or definition.why_not(workflow) or why_not_theirs(actor, row, definition.role)
        if not definition.needs_stuck_run or (row.stuck_kind and not why_not):
            shown.append(Control(definition, why_not, definition.suggestions(workflow)))
    return region("controls", "workflow/controls.html", {"row": row, "out_of_reach": out_of_reach, "controls": shown})
