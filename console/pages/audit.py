"""Who did what, or tried to, and what came of it."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_GET

from console.access import finding, middleware
from console.live.regions import Picture, View, paints, region
from console.services.audit import AuditSearch, dump_before, exported
from reconciler import RefloatError
from reconciler.audit import audit_log
from reconciler.db.paging import PAGE_SIZE
from reconciler.models import Action, Batch

RECENT_BATCHES = 5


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
        return exported(middleware.actor_of(request), AuditSearch(request.GET).filters(by_label=True), ending)
    except RefloatError as error:
        return render(request, "error.html", {"title": "Nothing was exported", "text": error}, status=400)


@require_GET
def case_before(request: HttpRequest, pk: int) -> HttpResponse:
    return dump_before(middleware.actor_of(request), pk)


@paints("audit")
def paint(view: View) -> Picture:
    form = AuditSearch(view.query)
    cursor = view.query.get("cursor", "")
    try:
        entries, next_cursor = audit_log.page(view.actor, form.filters(by_label=True), cursor, PAGE_SIZE)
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
    action = finding.visible_record(view.actor, view.attempt, Action.objects.for_display(), int(view.arguments["pk"]))
    return Picture.of(region("action", "audit/action.html", {"action": action}))


urls = [
    path("", page, name="audit"),
    path("export.<slug:ending>", export, name="audit-export"),
    path("<int:pk>/", detail, name="action"),
    path("<int:pk>/before.json", case_before, name="action-case"),
]
