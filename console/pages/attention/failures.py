"""Failed runs by their cause, and the page of one group."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from console.access.middleware import actor_of
from console.live.regions import Picture, View, paints, region
from console.pages.attention.causes import handling_of
from console.services import failures
from console.services.shortlists import shortlist
from reconciler import RefloatError, Role
from reconciler.history.groups import still_failed
from reconciler.incidents.failing import incident_of
from reconciler.models import Failure
from reconciler.policy.authority import NotAllowedError, why_not_allowed

_WINDOWS = {"1h": "1 hour", "12h": "12 hours", "24h": "24 hours", "7d": "7 days", "30d": "30 days"}
_STEP = 30
_MOST_GROUPS = 480
_MOST_RUNS = 20


@require_GET
def page(request: HttpRequest) -> HttpResponse:
    view = View.of(request)
    context = {"live": paint(view).regions, "windows": _WINDOWS, "window": _window(view)}
    return render(request, "failures/page.html", context)


@paints("failures")
def paint(view: View) -> Picture:
    asked = view.query.get("most", "")
    most = min(int(asked), _MOST_GROUPS) if asked.isdecimal() and len(asked) < 9 else _STEP
    context: dict[str, Any] = {"window": _window(view), "namespace": view.query.get("namespace", "").strip()}
    try:
        found = failures.groups_for(view.actor, context["window"], context["namespace"], most)
        context |= {"found": found, "is_still_reading": failures.is_still_reading(view.actor, found.since)}
        context["more"] = min(2 * most or _STEP, _MOST_GROUPS) if most < _MOST_GROUPS else 0
    except RefloatError as error:
        context["problem"] = str(error)
    return Picture.of(region("groups", "failures/groups.html", context))


@require_GET
def group_page(request: HttpRequest, key: str) -> HttpResponse:
    view = View.of(request, key=key)
    try:
        return render(request, "failures/group_page.html", {"live": paint_group(view).regions, "key": key})
    except RefloatError as error:
        return render(request, "error.html", {"title": "That time cannot be used", "text": error}, status=400)


@paints("failure-group")
def paint_group(view: View) -> Picture:
    key = view.arguments["key"]
    detail = failures.detail_for(view.actor, key, _window(view))
    recent = failures.failures_in(view.actor, key, _window(view))
    runs = list(Failure.objects.filter(key=key).select_related("workflow").order_by("-failed_at")[:_MOST_RUNS])
    why_not = why_not_allowed(view.actor.at(runs[0].cluster_id), Role.OPERATOR, detail.group.namespace)
    context = {
        "detail": detail,
        "group": detail.group,
        "window": _window(view),
        "runs": shortlist(recent.select_related("workflow").order_by("-failed_at"), _MOST_RUNS, view.query),
        "can_retry": still_failed(recent.filter(pk__in=[run.pk for run in runs])).exists()
        or still_failed(recent).exists(),
        "is_out_of_memory": runs[0].cause.is_out_of_memory,
        "why_not": why_not,
    }
    return Picture.of(
        region("group_heading", "failures/heading.html", context),
        handling_of(incident_of(key), view.actor),
        region("group", "failures/group.html", context),
        region("group_runs", "failures/runs.html", context),
    )


@require_GET
def log(request: HttpRequest, key: str) -> HttpResponse:
    try:
        context: dict[str, Any] = {"excerpt": failures.log_of(actor_of(request), key)}
    except NotAllowedError as error:
        context = {"problem": str(error)}
    return render(request, "failures/log.html", context)


def _window(view: View) -> str:
    return view.query.get("since", "").strip() or failures.USUAL_WINDOW
