"""The buttons at the top of a run's page."""

from dataclasses import replace

from console import site
from console.live.regions import Region, region
from reconciler.argo import workflow as argo
from reconciler.models import Workflow
from reconciler.plans.forcing import why_no_force_finish
from reconciler.plans.retrying import why_no_retry
from reconciler.rules.offers import RERUNS, why_not


def why_no_rerun(row: Workflow, workflow: argo.Workflow, name: str, from_a_step: bool = False) -> str:
    workflow = replace(workflow, is_archived=row.gone_at is not None)
    reason = why_no_retry(workflow, from_a_step=True) if from_a_step else why_not(workflow, name)
    return site.current().why_no_action(row) or reason


def controls(row: Workflow, workflow: argo.Workflow) -> Region:
    out_of_reach = "This run has left the cluster." if row.gone_at else site.current().why_out_of_reach(row)
    buttons = [(name, out_of_reach or why_not(workflow, name)) for name in ("suspend", "resume", "stop", "terminate")]
    reruns = [(name, why_no_rerun(row, workflow, name)) for name in RERUNS]
    context = {
        "row": row,
        "workflow": workflow,
        "out_of_reach": out_of_reach,
        "buttons": [*buttons, *reruns],
        "can_force_finish": bool(row.stuck_kind) and not (out_of_reach or why_no_force_finish(workflow)),
        "why_no_delete": out_of_reach or why_not(workflow, "delete"),
    }
    return region("controls", "workflow/controls.html", context)
