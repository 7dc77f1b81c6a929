"""One action on many workflows: its preview, its progress and its outcomes, all at one address."""

import re
from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from console import site
from console.access import finding, middleware
from console.live.regions import Picture, Region, View, paints, region
from console.pages import forms
from console.pages.errors import status_for
from console.services.batches import as_in, matching, of_cause, of_failure_group, preview_batch, ticked
from console.services.downloads import attachment
from console.services.failures import USUAL_WINDOW
from console.services.search import WorkflowSearch
from reconciler import Actor, RefloatError
from reconciler.actions.offers import definition_of, definitions
from reconciler.actions.remedy import REPAIR
from reconciler.bulk import batches
from reconciler.db.paging import PAGE_SIZE, CursorError, page_of
from reconciler.models import MAX_REASON_LENGTH, OUTCOMES, Batch, BatchItem, BatchItemQuerySet
from reconciler.policy.authority import NotAllowedError

_ROW = "item_"


@require_POST
def preview(request: HttpRequest) -> HttpResponse:
    """The list's filters come in the query string."""
    actor = middleware.actor_of(request)
    form = request.POST
    action = form.get("do", "")
    try:
        cause = request.GET.get("cause")
        group = request.GET.get("failure_group")
        # A cause's page offers each of its remedies.
        if action not in (REPAIR, *definitions()) and not (cause and re.fullmatch("[a-z-]{1,64}", action)):
            raise RefloatError("Choose an action.")
        if cause:
            selection = of_cause(cause, actor)
        elif group:
            selection = of_failure_group(group, request.GET.get("since", USUAL_WINDOW), actor)
        elif form.get("like", "").isdecimal():
            selection = as_in(_find(actor, int(form["like"][:18]), "view"))
        elif form.get("scope") == "matching":
            selection = matching(WorkflowSearch(request.GET), actor)
        else:
            selection = ticked(form.getlist("uid"))
        definition = definition_of(action)
        typed = forms.typed_in(definition, request.GET, form)
        if definition.lacks_a_parameter(typed):
            chosen = [(name, value) for name in ("do", "scope", "uid", "like") for value in form.getlist(name)]
            asked = {"definition": definition, "selection": selection.description, "chosen": chosen}
            return render(
                request, "bulk/ask.html", asked | {"fields": forms.fields_of(definition.plain_inputs(), typed)}
            )
        batch = preview_batch(actor, selection, action, forms.arguments_of(definition, typed))
    except RefloatError as error:
        return render(request, "bulk/problem.html", {"problem": str(error)}, status=status_for(error))
    # The values of a run's parameters may be secret, so they stay out of the address.
    query = {name: value for name, value in request.GET.dict().items() if not name.startswith("param-")}
    query |= {f"param-{name}": value for name, value in typed.items() if not definition.holds_values(name)}
    return redirect(reverse("batch", args=[batch.pk], query=query))


@require_http_methods(["GET", "POST"])
def page(request: HttpRequest, pk: int) -> HttpResponse:
    view = View.of(request, pk=str(pk))
    batch = _find(view.actor, pk, "view")
    reason = request.POST.get("reason", "")
    context: dict[str, Any] = {"batch": batch, "reason": reason, "longest_reason": MAX_REASON_LENGTH}
    if request.method == "POST":
        typed = request.POST.get("count", "").strip().replace(",", "")
        try:
            site.current().start_batch(batch, view.actor, batch.size if typed == str(batch.size) else None, reason)
            return redirect(reverse("batch", args=[pk], query=_list_filters(request)))
        except NotAllowedError:
            raise
        except RefloatError as error:
            context["problem"] = str(error)
    if batch.state == Batch.State.PREVIEWED:
        context |= {"summary": batches.summary_of(batch), "is_live": False}  # a preview stays as it was made
        return render(request, "bulk/preview.html", context | _form(request, batch))
    items = _items(batch)
    outcome = request.GET.get("outcome", "")
    try:
        chosen = items.ending(outcome) if outcome in OUTCOMES else items
        found = page_of(chosen, "id", request.GET.get("cursor", ""), PAGE_SIZE)
        context |= {"page": found, "rows": list(map(_row, found.rows))}
    except CursorError as error:
        context["problem"] = str(error)
    return render(
        request,
        "bulk/page.html",
        context | {"progress": _progress(view, batch), "filters": urlencode(_list_filters(request))},
    )


@require_POST
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    actor = middleware.actor_of(request)
    try:
        batches.cancel(_find(actor, pk, "cancel-batch"), actor)
    except RefloatError as error:
        return render(request, "bulk/problem.html", {"problem": str(error)}, status=status_for(error))
    return redirect("batch", pk)


@require_GET
def losses(request: HttpRequest, pk: int) -> HttpResponse:
    lines = batches.summary_of(_find(middleware.actor_of(request), pk, "view")).losses
    return attachment(f"batch-{pk}-losses.txt", (f"{line}\n" for line in lines), "text/plain; charset=utf-8")


@paints("batch")
def paint(view: View) -> Picture:
    """Each row is a region, so that a message holds only those that changed."""
    batch = _find(view.actor, int(view.arguments["pk"]), view.attempt)
    shown = view.rows_shown(_ROW)[:PAGE_SIZE]
    return Picture.of(_progress(view, batch), *map(_row, _items(batch).filter(pk__in=shown)))


def _form(request: HttpRequest, batch: Batch) -> dict[str, Any]:
    """Return what previews the same runs again with other parameters."""
    definition = definition_of(batch.name)
    agreed = batch.items.filter(agreed__isnull=False).values_list("agreed", flat=True).first() or {}
    values = {name: value for name, value in agreed.get("params", {}).items() if definition.holds_values(name)}
    typed = forms.typed_in(definition, request.GET) | forms.typed_again(values)
    return {"fields": forms.fields_of(definition.plain_inputs(), typed), "is_unfolded": bool(typed)}


def _list_filters(request: HttpRequest) -> dict[str, str]:
    names = WorkflowSearch.base_fields.keys() - {"cursor"}
    return {name: request.GET.get(name, "") for name in request.GET if name in names}


def _find(actor: Actor, pk: int, attempt: str) -> Batch:
    batch: Batch = finding.visible_record(actor, attempt, Batch.objects.select_related("cluster"), pk)
    return batch


def _items(batch: Batch) -> BatchItemQuerySet:
    return BatchItem.objects.filter(batch=batch).for_display()


def _progress(view: View, batch: Batch) -> Region:
    counts = batch.counts()
    context = {
        "batch": batch,
        "counts": [(name, OUTCOMES[name], number) for name, number in counts.items() if number],
        "done": batch.size - counts["waiting"] - counts["running"],
        "waiting": counts["waiting"],
        "chosen": view.query.get("outcome", ""),
        "may_write": view.actor.may_act_somewhere,
    }
    return region("progress", "bulk/progress.html", context)


def _row(item: BatchItem) -> Region:
    return region(f"{_ROW}{item.pk}", "bulk/row.html", {"item": item}, "tr")


urls = [
    path("", preview, name="batch-preview"),
    path("<int:pk>/", page, name="batch"),
    path("<int:pk>/cancel/", cancel, name="batch-cancel"),
    path("<int:pk>/losses.txt", losses, name="batch-losses"),
]
