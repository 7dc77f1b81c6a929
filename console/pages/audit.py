"""Who did what, and what came of it."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_GET

from console.live.regions import Picture, View, actor_of, paints, region
from reconciler.models import Action, Batch
from reconciler.models.paging import CursorError, page_of

PAGE_SIZE = 50
RECENT_BATCHES = 5


@require_GET
def page(request: HttpRequest) -> HttpResponse:
    return render(request, "audit/page.html", {"live": paint(View.of(request)).regions})


@require_GET
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    return render(request, "audit/detail.html", {"live": paint_detail(View.of(request, pk=str(pk))).regions, "pk": pk})


@require_GET
def case_before(request: HttpRequest, pk: int) -> HttpResponse:
    action = get_object_or_404(Action.objects.visible_to(actor_of(request)), pk=pk)
    if (dump := action.dump_before()) is None:
        raise Http404
    disposition = content_disposition_header(True, f"{action.workflow.name}-before-{action.name}.json")
    return HttpResponse(dump, content_type="application/json", headers={"Content-Disposition": disposition})


@paints("audit")
def paint(view: View) -> Picture:
    actions, cursor = Action.objects.visible_to(view.actor).for_display(), view.query.get("cursor", "")
    try:
        context = {"page": page_of(actions, "-id", cursor, PAGE_SIZE), "is_first": not cursor}
    except CursorError as error:
        context = {"problem": str(error)}
    batches = Batch.objects.visible_to(view.actor).confirmed().order_by("-confirmed_at")
    recent = {"batches": [] if cursor else batches[:RECENT_BATCHES]}
    return Picture.of(region("batches", "audit/batches.html", recent), region("actions", "audit/list.html", context))


@paints("action")
def paint_detail(view: View) -> Picture:
    action = get_object_or_404(Action.objects.visible_to(view.actor).for_display(), pk=view.arguments["pk"])
    return Picture.of(region("action", "audit/action.html", {"action": action}))
