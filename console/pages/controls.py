"""The buttons at the top of a run's page."""

from console import site
from console.live.regions import Region, region
from reconciler.argo import workflow as argo
from reconciler.models import Workflow
from reconciler.plans.forcing import why_no_force_finish
from reconciler.rules.offers import why_not


def controls(row: Workflow, workflow: argo.Workflow) -> Region:
    out_of_reach = "This run has left the cluster." if row.gone_at else site.current().why_out_of_reach(row)
    buttons = [(name, out_of_reach or why_not(workflow, name)) for name in ("suspend", "resume", "stop", "terminate")]
    context = {
        "row": row,
        "workflow": workflow,
        "out_of_reach": out_of_reach,
        "buttons": buttons,
        "can_force_finish": bool(row.stuck_kind) and not (out_of_reach or why_no_force_finish(workflow)),
        "why_no_delete": out_of_reach or why_not(workflow, "delete"),
    }
    return region("controls", "workflow/controls.html", context)
