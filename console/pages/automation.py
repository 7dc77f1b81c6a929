"""The Automation page, and the dialogs for pausing, closing a breaker and handling an incident."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django import forms
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path, reverse
from django.views.decorators.http import require_GET

from console import site
from console.access import finding, middleware
from console.live.regions import Picture, View, paints, region
from console.pages import changes
from console.pages.changes import Change, Done
from console.services import alerts
from console.services.policy import policy_for
from console.templatetags.filters import kind_title, run_url
from reconciler import Actor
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
    Remark.What.ACKNOWLEDGE: ("Acknowledge", f"Others see that you are on it. {_WAITS}", "It is yours now."),
    Remark.What.RELEASE: ("Hand it back", _AGAIN, "Nobody has it now."),
    Remark.What.NOTE: ("Add a note", "It stays in the run's history.", "The note is added."),
    Remark.What.MUTE: ("Mute", f"It leaves the triage list and the exit status for a while. {_WAITS}", "It is muted."),
    Remark.What.UNMUTE: ("Unmute", _AGAIN, "It is no longer muted."),
}


@require_GET
def page(request: HttpRequest) -> HttpResponse:
    return render(request, "automation/page.html", {"live": paint(View.of(request)).regions})


@paints("automation", follows_the_clock=True)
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
    brakes.require_the_switch(middleware.actor_of(request), "pause")

    def carry_out(given: Mapping[str, Any]) -> Done:
        brakes.pause(middleware.actor_of(request), given["text"], _length(given))
        return Done("Unattended repair is paused.")

    def describe() -> Change:
        about = "Nothing is repaired unattended, by this process or by cron. People can still act, and alerts go on."
        current = Pause.objects.current()
        fields = {
            "text": changes.line("Why", MAX_REASON_LENGTH),
            "length": changes.choice("For how long", {"": "Until someone ends it"} | _LENGTHS),
        }
        about = _paused_by(current) if current else about
        return Change(
            "Pause unattended repair", about, carry_out, _here(), Pause.objects.count(), fields, is_possible=not current
        )

    return changes.dialog(request, describe)


def unpause(request: HttpRequest) -> HttpResponse:
    brakes.require_the_switch(middleware.actor_of(request), "unpause")

    def carry_out(_: object) -> Done:
        brakes.unpause(middleware.actor_of(request))
        return Done("The pause has ended.")

    def describe() -> Change:
        current = Pause.objects.current()
        about = _paused_by(current) if current else "It is not paused any more."
        return Change("End the pause", about, carry_out, _here(), current and current.pk, is_possible=bool(current))

    return changes.dialog(request, describe)


def close_breaker(request: HttpRequest, pk: int) -> HttpResponse:
    actor = middleware.actor_of(request)

    def describe() -> Change:
        def carry_out(_: object) -> Done:
            brakes.close_breaker(breaker, actor)
            return Done("The breaker is closed.")

        breaker = get_object_or_404(Breaker.objects.visible_to(actor), pk=pk)
        effect = f"Once it is closed, repairs of “{kind_title(breaker.kind)}” go on, within the budgets."
        about = "It has closed already." if breaker.closed_at else f"{breaker.reason_for(actor)} {effect}"
        return Change(
            "Close the breaker", about, carry_out, _here(), breaker.closed_at, is_possible=not breaker.closed_at
        )

    return changes.dialog(request, describe)


def remark(request: HttpRequest, pk: int, verb: str) -> HttpResponse:
    actor = middleware.actor_of(request)
    incident = finding.visible_record(actor, verb if request.method == "POST" else "view", Incident.objects, pk)
    if verb not in Remark.What.values:
        raise Http404
    return changes.dialog(request, lambda: _remark_on(incident, actor, Remark.What(verb)))


def _remark_on(incident: Incident, actor: Actor, what: Remark.What) -> Change:
    def carry_out(given: Mapping[str, Any]) -> Done:
        remarks.remark(incident, actor, what, given["text"], _length(given), take_over=bool(holder))
        return Done(result)

    incident.refresh_from_db()
    title, about, result = _REMARKS[what]
    holder = incident.acknowledged_by if what in (Remark.What.ACKNOWLEDGE, Remark.What.RELEASE) else ""
    if holder not in ("", actor.name):
        title = "Take it over" if what is Remark.What.ACKNOWLEDGE else title
        about = f"{holder} is on it now. {about}"
    is_note = what is Remark.What.NOTE
    fields: dict[str, forms.Field] = {
        "text": changes.line("Note" if is_note else "Note (optional)", MAX_REASON_LENGTH, is_note)
    }
    if what is Remark.What.MUTE:
        fields["length"] = changes.choice("For how long", _LENGTHS)
    others = Incident.objects.visible_to(actor).sharing_the_cause_of(incident).count()
    subject = str(incident.subject) + (f" and {others:,} more with the same cause" if others else "")
    own_remarks = incident.remarks.filter(actor=actor.name).count()
    state = own_remarks if is_note else (own_remarks, incident.acknowledged_by, incident.muted_until)
    return Change(title, about, carry_out, run_url(incident.subject), state, fields, subject)


def _paused_by(current: Pause) -> str:
    return f"{current.actor} paused it: {current.reason}"


def _length(given: Mapping[str, Any]) -> timedelta | None:
    return parse_duration(given["length"]) if given.get("length") else None


def _here() -> str:
    return reverse("automation")


urls = [
    path("automation/", page, name="automation"),
    path("automation/pause/", pause, name="pause"),
    path("automation/unpause/", unpause, name="unpause"),
    path("automation/breakers/<int:pk>/close/", close_breaker, name="close-breaker"),
    path("incidents/<int:pk>/<slug:verb>/", remark, name="incident-remark"),
]
