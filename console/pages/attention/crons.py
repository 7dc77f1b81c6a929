"""The list of CronWorkflows, and the page of one."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_http_methods, require_POST
from django.views.decorators.vary import vary_on_headers

from console import site
from console.access.middleware import actor_of
from console.live.regions import Picture, View, paints, region
from console.pages.actions import respond
from console.pages.attention.causes import handling_of
from console.pages.errors import status_for
from console.services.crons import crons_for, visible_cron
from console.services.shortlists import shortlist
from console.templatetags.filters import run_url
from reconciler import RefloatError, Role
from reconciler.actions.crons.choosing import backfill_of, cancel_backfill, cron_definitions
from reconciler.argo import Kind
from reconciler.crons.summaries import summaries_of
from reconciler.crons.ticks import MOST_KEPT
from reconciler.db.paging import PAGE_SIZE
from reconciler.models import Action, Coverage, Incident
from reconciler.policy.authority import why_not_allowed
from reconciler.utils import clock

_IN_A_LIST = 20
_IN_A_STRIP = 60
_MOST_ACTIONS = 5


@require_GET
def page(request: HttpRequest) -> HttpResponse:
    return render(request, "crons/page.html", {"live": paint(View.of(request)).regions})


@paints("crons")
def paint(view: View) -> Picture:
    words = view.query.get("q", "")
    rows = crons_for(view.actor, words)
    shown = shortlist(rows.worst_first(), PAGE_SIZE, view.query)
    crons = shown.items
    clusters = [target.cluster_id for target in site.current().targets_for(view.actor)]
    gaps = Coverage.objects.filter(cluster__in=clusters).values_list("cluster", "namespace", "gaps")
    context = {
        "rows": list(zip(crons, summaries_of(crons, clock.now(), _IN_A_LIST, coming=1), strict=True)),
        "page": shown,
        "words": words,
        "stopped": rows.filter(is_stopped=True).count(),
        "gaps": sorted(
            {
                gap[Kind.CRON]
                for at, place, gap in gaps
                if Kind.CRON in gap and (not place or view.actor.at(at).sees(place))
            }
        ),
    }
    return Picture.of(region("crons", "crons/list.html", context))


@require_GET
def by_name(request: HttpRequest, namespace: str, name: str) -> HttpResponse:
    cluster = {"cluster__name": request.GET["cluster"]} if request.GET.get("cluster") else {}
    return redirect(run_url(visible_cron(actor_of(request), "view", namespace=namespace, name=name, **cluster)))


@require_GET
def cron_page(request: HttpRequest, **place: str) -> HttpResponse:
    view = View.of(request, **place)
    return render(request, "crons/cron_page.html", {"live": paint_cron(view).regions, **place})


@paints("cron")
def paint_cron(view: View) -> Picture:
    row = visible_cron(view.actor, view.attempt, uid=view.arguments["cron_uid"])
    [cron] = summaries_of([row], clock.now(), MOST_KEPT, coming=5)
    incident = Incident.objects.open().filter(cron=row).first()
    why_not = why_not_allowed(view.actor.at(row.cluster_id), Role.OPERATOR, row.namespace)
    backfill = backfill_of(row)
    context = {
        "row": row,
        "cron": cron,
        "strip": cron.ticks[-_IN_A_STRIP:],
        "finding": incident and incident.finding_for(view.actor),
        "incident": incident,
        "why_not": "It has been deleted." if row.gone_at else why_not,
        "has_gaps": any(tick.lacks_a_run for tick in cron.ticks),
        "backfill": backfill,
        "started": backfill and sum(write["result"] == "applied" for write in backfill.writes),
        "actions": Action.objects.filter(cron=row).for_display().order_by("-pk")[:_MOST_ACTIONS],
    }
    return Picture.of(
        region("cron_heading", "crons/heading.html", context),
        handling_of(incident, view.actor),
        region("cron", "crons/cron.html", context),
    )


@require_http_methods(["GET", "POST"])
@vary_on_headers("HX-Request")
def dialog(request: HttpRequest, action: str, cron_uid: str, **_: str) -> HttpResponse:
    row = visible_cron(actor_of(request), action if request.method == "POST" else "view", uid=cron_uid)
    if action not in cron_definitions():
        raise Http404
    return respond(request, row, cron_definitions()[action], {"ticks": ",".join(request.GET.getlist("tick"))})


@require_POST
def cancel(request: HttpRequest, cron_uid: str, **_: str) -> HttpResponse:
    row = visible_cron(actor_of(request), "cancel-backfill", uid=cron_uid)
    try:
        cancel_backfill(row, actor_of(request))
    except RefloatError as error:
        return render(request, "error.html", {"title": "Nothing was changed", "text": error}, status=status_for(error))
    return redirect(run_url(row))
