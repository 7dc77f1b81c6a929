"""The buttons at the top of a run's page."""

from console import site
from console.live.regions import Region, region
from reconciler.argo import workflow as argo
from reconciler.models import Workflow
from reconciler.rules.offers import why_no_shutdown


def controls(row: Workflow, workflow: argo.Workflow) -> Region:
    out_of_reach = site.current().why_out_of_reach(row)
    shutdowns = [
        (name, out_of_reach or why_no_shutdown(row.is_terminal, workflow.shutdown, name))
        for name in ("stop", "terminate")
    ]
    context = {"row": row, "workflow": workflow, "out_of_reach": out_of_reach, "shutdowns": shutdowns}
    return region("controls", "workflow/controls.html", context)
