"""The preview of an action, and the button that runs it. A dialog under htmx, and otherwise a page."""

import secrets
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
from console.pages import forms
from console.pages.errors import status_for
from console.services.runs import load_run
from console.templatetags.filters import run_url
from reconciler import RefloatError
from reconciler.actions import offers, requests
from reconciler.actions.definition import BaseDefinition, Definition, Input, NotOfferedError
from reconciler.actions.remedy import Remedy
from reconciler.models import MAX_REASON_LENGTH, Action, CronWorkflow, Workflow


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
    typed = {name: value for name, value in given.items() if value and f"param-{name}" not in form}
    typed |= forms.typed_in(definition, request.GET, form)
    inputs = _inputs(row, definition, typed)
    is_asking = any(asked.is_required and asked.name not in typed for asked in inputs)
    context: dict[str, Any] = {
        "row": row,
        "definition": definition,
        "reason": form.get("reason", ""),
        "typed_name": form.get("typed_name", ""),
        "once": form.get("once", "")[:64] or secrets.token_hex(12),
        "longest_reason": MAX_REASON_LENGTH,
        "fields": forms.fields_of(inputs, typed),
        "can_preview": any(asked.kind != "hidden" for asked in inputs),
        "is_asking": is_asking,
        "is_unfolded": bool(typed.keys() - {"step"}) or is_asking,
        "loses_nothing": not isinstance(definition, Remedy),
    }
    template = "actions/dialog.html" if is_fragment else "actions/page.html"
    if definition.lacks_a_parameter(typed):
        return render(request, template, context)
    try:
        arguments = forms.arguments_of(definition, typed)
        target, asked = site.current().request_for(
            actor, row, definition.name, arguments, context["reason"], context["once"]
        )
        is_confirming = request.method == "POST" and "preview" not in form
        if is_confirming and (started := requests.earlier(asked)):
            return _onward(request, row, started)
        context["preview"] = preview = requests.preview(target, asked)
        if preview.again and isinstance(row, Workflow):
            context["rerun"] = rerun_picture(load_run(row).tree, preview.again)
        if is_confirming:
            is_typed = not preview.needs_its_name or context["typed_name"].strip() == row.name
            if not (is_typed or preview.refusal or preview.fingerprint != form.get("fingerprint")):
                noun = "workflow" if isinstance(row, Workflow) else "CronWorkflow"
                raise RefloatError(f"That is not this {noun}'s name, so nothing was changed.")
            return _onward(request, row, site.start(target, asked, form.get("fingerprint", "") if is_typed else ""))
    except requests.ChangedError as error:
        context |= {"preview": error.preview, "problem": str(error)}
    except RefloatError as error:
        # The empty fields of a form that has just opened say what is wanted.
        if not (is_asking and request.method == "GET" and isinstance(error, NotOfferedError)):
            context["problem"] = str(error)
            status = status_for(error)
    return render(request, template, context, status=status)


def _onward(request: HttpRequest, row: Workflow | CronWorkflow, started: Action) -> HttpResponse:
    if "HX-Request" not in request.headers:
        return redirect(run_url(row))
    return trigger_client_event(HttpResponse(status=204), "changed", {"text": f"Started: {started.preview['title']}."})


def _inputs(row: Workflow | CronWorkflow, definition: BaseDefinition, typed: Mapping[str, str]) -> list[Input]:
    if not (isinstance(row, Workflow) and isinstance(definition, Definition) and definition.fields):
        return definition.plain_inputs()
    run = load_run(row)
    return definition.inputs(run.workflow, run.pods, typed)
