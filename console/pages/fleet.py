"""The Fleet page. It opens at once, and then asks for what has to be read from the cluster."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_GET

from console.access.middleware import actor_of
from console.graph.waiting import MOST_LOCKS, SIZE, wait_graphs
from console.services.fleet import chosen_target, fleet_report_for
from reconciler.argo import MOST_MISSED
from reconciler.cluster import ClusterError
from reconciler.rules import catalogue

MOST_ROWS = 200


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
    context = {
        "fleet": fleet,
        "graphs": wait_graphs(fleet.locks),
        "box_size": SIZE,
        "other_locks": fleet.locks[MOST_LOCKS:MOST_ROWS],
        "locks_left_out": len(fleet.locks[MOST_ROWS:]),
        "crons": fleet.crons[:MOST_ROWS],
        "crons_left_out": len(fleet.crons[MOST_ROWS:]),
        "most_missed": MOST_MISSED,
        "granted": [right for right in fleet.rights if right.state == "granted"],
        "kinds": catalogue(),
    }
    return render(request, "fleet/report.html", context)


urls = [path("", page, name="fleet"), path("survey/", report, name="fleet-report")]
