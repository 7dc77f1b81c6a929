"""The Automation page, and the dialogs for pausing, closing a breaker and handling an incident."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_GET, require_http_methods
from django.views.decorators.vary import vary_on_headers
from django_htmx.http import trigger_client_event

from console import site
from console.access import finding, middleware
from console.live.regions import Picture, View, paints, region
from console.pages.errors import status_for
from console.services import alerts
from console.services.policy import policy_for
from console.templatetags.filters import kind_title, run_url
from reconciler import RefloatError
from reconciler.automation import brakes
from reconciler.automation.brakes import brakes_of
from reconciler.incidents import remarks
from reconciler.models import MAX_REASON_LENGTH, Breaker, Incident, Pause, Remark
from reconciler.utils import parse_duration

_MOST_HISTORY = 10
_LENGTHS = {"1h": "1 hour", "4h": "4 hours", "12h": "12 hours", "1d": "1 day", "7d": "7 days"}
_WAITS = "Meanwhile it raises no alert, and is not repaired unattended."
_AGAIN = "The policy applies to it again."
_REMARKS = {
    Remark.What.ACKNOWLEDGE: ("Acknowledge", f"Others see that you are on it. {_WAITS}"),
    Remark.What.RELEASE: ("Hand it back", _AGAIN),
    Remark.What.NOTE: ("Add a note", "It stays in the run's history."),
    Remark.What.MUTE: ("Mute", f"It leaves the triage list and the exit status for a while. {_WAITS}"),
    Remark.What.UNMUTE: ("Unmute", _AGAIN),
}


@require_GET
def page(request: HttpRequest) -> HttpResponse:
    return render(request, "automation/page.html", {"live": paint(View.of(request)).regions})


@paints("automation")
def paint(view: View) -> Picture:
    actor = view.actor
    policy = site.current().policy
    closed = Breaker.objects.visible_to(actor).exclude(closed_at=None).select_related("cluster").order_by("-pk")
    history = {
        "pauses": Pause.objects.exclude(ended_at=None).order_by("-pk")[:_MOST_HISTORY],
        "closed": [(closed_breaker, closed_breaker.reason_for(actor)) for closed_breaker in closed[:_MOST_HISTORY]],
    }
    state = {
        "brakes": brakes_of(policy.current, actor),
        "may_pause": brakes.may_pause(actor),
        "closable": [breaker.pk for breaker in Breaker.objects.open() if brakes.may_close(actor, breaker.cluster_id)],
    }
    return Picture.of(
        region("switches", "automation/switches.html", state),
        region("policy", "automation/policy.html", {"policy": policy} | policy_for(actor)),
        region("alerts", "automation/alerts.html", alerts.context(actor)),
        region("brake_history", "automation/history.html", history),
    )


def pause(request: HttpRequest) -> HttpResponse:
    about = "Nothing is repaired unattended, by this process or by cron. People can still act, and alerts go on."
    form = {
        "title": "Pause unattended repair",
        "about": about,
        "asks": "Why",
        "needs_text": True,
        "lengths": {"": "Until someone ends it"} | _LENGTHS,
    }
    return _dialog(request, form, lambda text, length: brakes.pause(middleware.actor_of(request), text, length))


def unpause(request: HttpRequest) -> HttpResponse:
    current = Pause.objects.current()
    about = f"{current.actor} paused it: {current.reason}" if current else "It is not paused any more."
    return _dialog(
        request, {"title": "End the pause", "about": about}, lambda *_: brakes.unpause(middleware.actor_of(request))
    )


def close_breaker(request: HttpRequest, pk: int) -> HttpResponse:
    breaker = get_object_or_404(Breaker.objects.visible_to(actor := middleware.actor_of(request)), pk=pk)
    effect = f"Once it is closed, repairs of “{kind_title(breaker.kind)}” go on, within the budgets."
    form = {"title": "Close the breaker", "about": f"{breaker.reason_for(actor)} {effect}"}
    return _dialog(request, form, lambda *_: brakes.close_breaker(breaker, actor))


def remark(request: HttpRequest, pk: int, verb: str) -> HttpResponse:
    actor = middleware.actor_of(request)
    incident = finding.visible_record(actor, verb if request.method == "POST" else "view", Incident.objects, pk)
    if verb not in Remark.What.values:
        raise Http404
    title, about = _REMARKS[what := Remark.What(verb)]
    holder = incident.acknowledged_by if what is Remark.What.ACKNOWLEDGE else ""
    # Only from whoever the dialog named, so that two who press at once do not both think it theirs.
    takes_over = bool(holder) and request.POST.get("holder") == holder
    if holder not in ("", actor.name):
        title = "Take it over"
        about = f"{holder} is on it now."
    is_note = what is Remark.What.NOTE
    form: dict[str, Any] = {
        "title": title,
        "about": about,
        "asks": "Note" if is_note else "Note (optional)",
        "needs_text": is_note,
        "holder": holder,
        "row": incident.subject,
        "others": Incident.objects.visible_to(actor).sharing_the_cause_of(incident).count(),
        "back": run_url(incident.subject),
        "lengths": _LENGTHS if what is Remark.What.MUTE else None,
    }
    return _dialog(request, form, lambda text, length: remarks.remark(incident, actor, what, text, length, takes_over))


@require_http_methods(["GET", "POST"])
@vary_on_headers("HX-Request")
def _dialog(
    request: HttpRequest, form: dict[str, Any], submit: Callable[[str, timedelta | None], object]
) -> HttpResponse:
    is_fragment = "HX-Request" in request.headers
    text = request.POST.get("text", "")
    length = request.POST.get("length")
    context: dict[str, Any] = {
        "back": reverse("automation"),
        "text": text,
        "length": length,
        "longest": MAX_REASON_LENGTH,
    } | form
    status = 200
    if request.method == "POST":
        try:
            submit(text, parse_duration(length) if length else None)
        except (RefloatError, ValueError) as error:
            context["problem"] = str(error)
            status = status_for(error)
        else:
            return (
                trigger_client_event(HttpResponse(status=204), "action-started")
                if is_fragment
                else redirect(context["back"])
            )
    return render(
        request, "automation/dialog.html" if is_fragment else "automation/dialog_page.html", context, status=status
    )


urls = [
    path("automation/", page, name="automation"),
    path("automation/pause/", pause, name="pause"),
    path("automation/unpause/", unpause, name="unpause"),
    path("automation/breakers/<int:pk>/close/", close_breaker, name="close-breaker"),
    path("incidents/<int:pk>/<slug:verb>/", remark, name="incident-remark"),
]
