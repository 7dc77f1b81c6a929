"""The page that sets a run beside another."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from console.access.finding import visible_run
from console.live.regions import View
from console.services.comparing import compare
from console.services.runs import find_run
from console.services.search import WorkflowSearch
from reconciler.models import Workflow

_MOST_OFFERED = 20


@require_GET
def page(request: HttpRequest, **place: str) -> HttpResponse:
    row = find_run(view := View.of(request, **place))
    if uid := view.query.get("with"):
        other = visible_run(view.actor, "view", uid=uid)
        return render(request, "workflow/compare.html", {"row": row, "other": other, "comparison": compare(row, other)})
    if words := view.query.get("q", "").strip():
        found = WorkflowSearch({"q": words}).page(view.actor, _MOST_OFFERED + 1)
        others = found.rows if found else []
    else:
        series = Workflow.objects.visible_to(view.actor).filter(series=row.series or "", cluster=row.cluster_id)
        others = list(
            series.filter(erased_at=None, finished_at__isnull=False).order_by("-finished_at")[: _MOST_OFFERED + 1]
        )
    offered = [other for other in others if other.pk != row.pk][:_MOST_OFFERED]
    return render(request, "workflow/compare.html", {"row": row, "words": words, "offered": offered})
