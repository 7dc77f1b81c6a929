"""The Fleet page. It opens at once, and then asks for what has to be read from the cluster."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_GET

from console.access.middleware import actor_of
from console.graph.waiting import MOST_LOCKS, SIZE, wait_graphs
from console.services.fleet import chosen_target, fleet_report_for
from console.services.shortlists import shortlist
from reconciler.argo import MOST_MISSED
from reconciler.cluster import ClusterError
from reconciler.rules import catalogue

_MOST_OTHER_LOCKS = 100
_MOST_CRONS = 10


@require_GET
def page(request: HttpRequest) -> HttpResponse:
    return render(
        request,
        "fleet/page.html",
        {"chosen": chosen_target(actor_of(request), request.GET.get("cluster", "")).cluster.identity},
    )


@require_GET
def report(request: HttpRequest) -> HttpResponse:
    try:
        fleet = fleet_report_for(actor_of(request), request.GET.get("cluster", ""))
    except ClusterError as error:
        return render(request, "fleet/unreachable.html", {"error": str(error)})
    troubled = [cron for cron in fleet.crons if cron.problem or (cron.missed and not cron.is_suspended)]
    context = {
        "fleet": fleet,
        "graphs": wait_graphs(fleet.locks),
        "box_size": SIZE,
        "other_locks": shortlist(fleet.locks[MOST_LOCKS:], _MOST_OTHER_LOCKS, request.GET, name="locks"),
        "crons": troubled[:_MOST_CRONS],
        "troubled": len(troubled),
        "most_missed": MOST_MISSED,
        "granted": [right for right in fleet.rights if right.state == "granted"],
        "kinds": catalogue(),
    }
    return render(request, "fleet/report.html", context)


urls = [path("", page, name="fleet"), path("survey/", report, name="fleet-report")]
