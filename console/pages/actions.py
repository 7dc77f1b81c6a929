"""The preview of an action, and the button that runs it. A dialog under htmx, and otherwise a page."""

from collections.abc import Mapping
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods
from django.views.decorators.vary import vary_on_headers
from django_htmx.http import trigger_client_event

from console import site
from console.access import finding, middleware
from console.graph.rerun import rerun_picture
from console.pages.errors import status_for
from console.services.runs import load_run
from console.templatetags.filters import run_url
from reconciler import RefloatError
from reconciler.actions import offers, requests
from reconciler.actions.definition import BaseDefinition
from reconciler.actions.remedy import Remedy
from reconciler.models import MAX_REASON_LENGTH, CronWorkflow, Workflow
from reconciler.plans import Safety


@require_http_methods(["GET", "POST"])
@vary_on_headers("HX-Request")
def dialog(request: HttpRequest, action: str, **run: str) -> HttpResponse:
    row = finding.visible_run(middleware.actor_of(request), action if request.method == "POST" else "view", **run)
    return respond(request, row, offers.definition_of(action), {})


def respond(
    request: HttpRequest, row: Workflow | CronWorkflow, definition: BaseDefinition, given: Mapping[str, str]
) -> HttpResponse:
    """`given` fills in the form's fields until it has been sent."""
    actor = middleware.actor_of(request)
    form = request.POST
    is_fragment = "HX-Request" in request.headers
    status = 200
    linked = request.GET.get("argument", "")
    typed = {name: form.get(f"param-{name}", given.get(name, "")).strip() for name in definition.fields}
    arguments = linked or {name: value for name, value in typed.items() if value}
    context: dict[str, Any] = {
        "row": row,
        "reason": form.get("reason", ""),
        "longest_reason": MAX_REASON_LENGTH,
        "fields": []
        if linked
        else [field | {"name": name, "value": typed[name]} for name, field in definition.fields.items()],
        "loses_nothing": not isinstance(definition, Remedy),
    }
    try:
        target, asked = site.current().request_for(actor, row, definition.name, arguments, context["reason"])
        context["preview"] = preview = requests.preview(target, asked)
        if preview.again and isinstance(row, Workflow):
            context["rerun"] = rerun_picture(load_run(row).tree, preview.again)
        if request.method == "POST" and "preview" not in form:
            is_typed = preview.safety is not Safety.CONFIRM or form.get("typed_name", "").strip() == row.name
            if not (is_typed or preview.refusal or preview.fingerprint != form.get("fingerprint")):
                noun = "workflow" if isinstance(row, Workflow) else "CronWorkflow"
                raise RefloatError(f"That is not this {noun}'s name, so nothing was changed.")
            started = site.start(target, asked, form.get("fingerprint", "") if is_typed else "")
            if not is_fragment:
                return redirect(run_url(row))
            return trigger_client_event(HttpResponse(status=204), "action-started", {"id": started.pk})
    except requests.ChangedError as error:
        context |= {"preview": error.preview, "problem": str(error)}
    except RefloatError as error:
        context["problem"] = str(error)
        status = status_for(error)
    return render(request, "actions/dialog.html" if is_fragment else "actions/page.html", context, status=status)
