"""Who did what, or tried to, and what came of it."""

from dataclasses import fields, replace
from itertools import islice

import msgspec
from django import forms
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_GET

from console.access.finding import visible_record
from console.access.middleware import actor_of
from console.live.regions import Picture, View, paints, region
from console.services.search import MomentField, problems_in, text_field
from reconciler.actors import Actor, Role
from reconciler.audit import audit_log, auditing
from reconciler.cluster.dumping import as_file
from reconciler.errors import RefloatError
from reconciler.models import Action, Batch
from reconciler.models.base import decompress

PAGE_SIZE = 50
RECENT_BATCHES = 5
MOST_EXPORTED = 100_000


class AuditSearch(forms.Form):
    person = forms.CharField(max_length=253, **text_field("Person", "Anyone"))
    workflow = forms.CharField(max_length=507, **text_field("Workflow", "NAME, NS/NAME or UID"))
    action = forms.CharField(max_length=64, **text_field("Action", "stop, sign-in, …"))
    outcome = forms.ChoiceField(choices=[("", "Any"), *audit_log.OUTCOMES.items()], required=False)
    since = MomentField(**text_field("After", "24h, or a UTC time"))
    until = MomentField(**text_field("Before", "2026-12-25 03:00"))

    def filters(self) -> audit_log.Filters:
        if not self.is_valid():
            raise RefloatError(problems_in(self))
        return audit_log.Filters(**{each.name: self.cleaned_data[each.name] for each in fields(audit_log.Filters)})


@require_GET
def page(request: HttpRequest) -> HttpResponse:
    context = {"live": paint(View.of(request)).regions, "form": AuditSearch(request.GET, label_suffix="")}
    return render(request, "audit/page.html", context)


@require_GET
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    return render(request, "audit/detail.html", {"live": paint_detail(View.of(request, pk=str(pk))).regions, "pk": pk})


@require_GET
def export(request: HttpRequest, ending: str) -> HttpResponse:
    if ending not in audit_log.EXPORTS:
        raise Http404
    try:
        return exported(actor_of(request), AuditSearch(request.GET), ending)
    except RefloatError as error:
        return render(request, "error.html", {"title": "Nothing was exported", "text": error}, status=400)


def exported(actor: Actor, form: AuditSearch, ending: str) -> HttpResponse:
    entries = list(islice(audit_log.every(actor, form.filters()), MOST_EXPORTED + 1))
    if len(entries) > MOST_EXPORTED:
        raise RefloatError(f"More than {MOST_EXPORTED:,} records match; narrow the time, or use `refloat audit`.")
    auditing.done(actor, "export-audit", f"{len(entries):,} records")
    write, content_type = audit_log.EXPORTS[ending]
    headers = {"Content-Disposition": content_disposition_header(True, f"refloat-audit.{ending}")}
    return HttpResponse(write(entries), content_type=content_type, headers=headers)


@require_GET
def case_before(request: HttpRequest, pk: int) -> HttpResponse:
    return dump_before(actor_of(request), pk)


def dump_before(actor: Actor, pk: int) -> HttpResponse:
    """It holds whole pods and ConfigMaps, which only an admin gets unmasked."""
    action = visible_record(actor, "view", Action.objects, pk)
    if not action.case_before:
        raise Http404
    actor = actor.at(action.cluster_id)
    as_admin = replace(actor, grants=frozenset(each for each in actor.grants if each.role is Role.ADMIN))
    is_admin = as_admin.sees(action.namespace)
    dump = as_file(msgspec.json.decode(decompress(action.case_before)), as_admin if is_admin else actor, not is_admin)
    disposition = content_disposition_header(True, f"{action.workflow.name}-before-{action.name}.json")
    return HttpResponse(dump, content_type="application/json", headers={"Content-Disposition": disposition})


@paints("audit")
def paint(view: View) -> Picture:
    form, cursor = AuditSearch(view.query), view.query.get("cursor", "")
    try:
        entries, next_cursor = audit_log.page(view.actor, form.filters(), cursor, PAGE_SIZE)
        context = {
            "entries": entries,
            "next_cursor": next_cursor,
            "query": view.query,
            "is_filtered": form.has_changed(),
        }
    except RefloatError as error:
        context = {"problem": str(error), "query": view.query}
    batches = Batch.objects.visible_to(view.actor).confirmed().order_by("-confirmed_at")
    recent = {"batches": [] if cursor or form.has_changed() else batches[:RECENT_BATCHES]}
    return Picture.of(region("batches", "audit/batches.html", recent), region("actions", "audit/list.html", context))


@paints("action")
def paint_detail(view: View) -> Picture:
    action = visible_record(view.actor, view.attempt, Action.objects.for_display(), int(view.arguments["pk"]))
    return Picture.of(region("action", "audit/action.html", {"action": action}))


urls = [
    path("", page, name="audit"),
    path("export.<slug:ending>", export, name="audit-export"),
    path("<int:pk>/", detail, name="action"),
    path("<int:pk>/before.json", case_before, name="action-case"),
]
