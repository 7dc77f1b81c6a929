"""The page of one cause: what it is, everything that it holds up, and one repair for all."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET

from console.live.regions import Picture, Region, View, paints, region
from console.services.shortlists import shortlist
from console.templatetags.filters import group_url
from reconciler import Actor, Role
from reconciler.db.paging import PAGE_SIZE
from reconciler.incidents.causes import cause_with
from reconciler.models import Incident
from reconciler.policy.authority import why_not_allowed
from reconciler.rules import Category


@require_GET
def page(request: HttpRequest, key: str) -> HttpResponse:
    view = View.of(request, key=key)
    if (latest := _latest(view)).category == Category.FAILING:
        return redirect(group_url(latest))
    return render(
        request, "causes/page.html", {"live": paint(view).regions, "title": latest.finding_for(view.actor).title}
    )


@paints("cause")
def paint(view: View) -> Picture:
    cause = cause_with(view.arguments["key"], view.actor)
    lead = cause.lead if cause else _latest(view)
    incidents = Incident.objects.visible_to(view.actor).filter(cause_key=lead.cause_key).with_subjects()
    members = (
        incidents.leading().order_by("is_behind", "since", "pk") if cause else incidents.order_by("-closed_at", "pk")
    )
    context: dict[str, Any] = {
        "cause": cause,
        "lead": lead,
        "finding": lead.finding_for(view.actor),
        "why_not": why_not_allowed(view.actor.at(lead.cluster_id), Role.OPERATOR, lead.namespace),
        "page": shortlist(members, PAGE_SIZE, view.query),
    }
    return Picture.of(
        region("cause", "causes/cause.html", context),
        handling_of(lead if cause else None, view.actor),
        region("members", "causes/members.html", context),
    )


def handling_of(incident: Incident | None, actor: Actor) -> Region:
    may_write = incident and not why_not_allowed(actor.at(incident.cluster_id), Role.OPERATOR, incident.namespace)
    return region("handling", "workflow/handling.html", {"incident": incident, "may_write": may_write})


def _latest(view: View) -> Incident:
    """An alert's link outlasts its cause."""
    incidents = Incident.objects.visible_to(view.actor).filter(cause_key=view.arguments["key"])
    if incident := incidents.order_by("is_behind", "-pk").first():
        return incident
    raise Http404
