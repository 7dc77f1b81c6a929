"""The buttons at the top of a run's page."""

from dataclasses import replace

from console import site
from console.live.regions import Region, region
from reconciler.actions.offers import RERUNS, why_not
from reconciler.actors import Actor, Role
from reconciler.argo.objects import workflow as argo
from reconciler.models import Workflow
from reconciler.plans.forcing import why_no_force_finish
from reconciler.plans.reruns.retrying import why_no_retry
from reconciler.policy.authority import why_not_allowed


def why_not_theirs(actor: Actor, row: Workflow, role: Role = Role.OPERATOR) -> str:
    """A console that is read-only still shows previews."""
    return why_not_allowed(replace(actor, cluster=row.cluster_id, is_read_only=False), role, row.namespace)


def why_no_rerun(actor: Actor, row: Workflow, workflow: argo.Workflow, name: str, from_a_step: bool = False) -> str:
    workflow = replace(workflow, is_archived=row.gone_at is not None)
    reason = why_no_retry(workflow, from_a_step=True) if from_a_step else why_not(workflow, name)
    return site.current().why_no_action(row) or reason or why_not_theirs(actor, row)


def controls(actor: Actor, row: Workflow, workflow: argo.Workflow) -> Region:
    out_of_reach = "This run has left the cluster." if row.gone_at else site.current().why_out_of_reach(row)
    no_operator, no_admin = why_not_theirs(actor, row), why_not_theirs(actor, row, Role.ADMIN)
    names = ("suspend", "resume", "stop", "terminate")
    buttons = [(name, out_of_reach or why_not(workflow, name) or no_operator) for name in names]
    reruns = [(name, why_no_rerun(actor, row, workflow, name)) for name in RERUNS]
    context = {
        "row": row,
        "workflow": workflow,
        "out_of_reach": out_of_reach,
        "is_admin": not no_admin,
        "buttons": [*buttons, *reruns],
        "can_force_finish": bool(row.stuck_kind) and not (out_of_reach or no_admin or why_no_force_finish(workflow)),
        "why_no_delete": out_of_reach or why_not(workflow, "delete") or no_admin,
    }
    return region("controls", "workflow/controls.html", context)
