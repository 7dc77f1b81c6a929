"""/api/v1: workflows, incidents, actions and the fleet."""

from typing import Any, Literal

import msgspec
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404
from ninja import Status

from console import site
from console.api import automation, batches, schemas
from console.api.base import ApiRequest, Limit, api
from console.pages.runs import load_run
from console.search import WorkflowSearch
from console.surveys import overview_for
from reconciler.engine import requests
from reconciler.engine.overview import Overview
from reconciler.errors import RefloatError
from reconciler.models import Action, Incident, Workflow
from reconciler.models.paging import Page, page_of

__all__ = ["api"]

api.add_router("/batches", batches.router)
api.add_router("", automation.router)
_SEARCH = [{"in": "query", "name": name, "schema": {"type": "string"}} for name in WorkflowSearch.base_fields]


@api.get("/workflows", response=schemas.Workflows, openapi_extra={"parameters": _SEARCH})
def list_workflows(request: ApiRequest, limit: Limit = 50) -> Page[Workflow]:
    """Live and archived runs, with the same filters as the page."""
    form = WorkflowSearch(request.GET)
    if (page := form.page(request.auth, limit)) is None:
        raise RefloatError(" ".join(f"{name}: {error}" for name, errors in form.errors.items() for error in errors))
    return page


@api.get("/workflows/{uid}", response=schemas.WorkflowDetail)
def get_workflow(request: ApiRequest, uid: str) -> Any:
    row: Any = _workflow(request, uid)
    row.shown_findings = list(map(schemas.Finding.of, Incident.objects.findings_on(row, request.auth)))
    row.shown_warnings = list(map(schemas.Finding.of, row.warnings_for(request.auth)))
    row.manifest = msgspec.json.decode(load_run(row).workflow.raw)
    return row


@api.post("/workflows/{uid}/actions", response={200: schemas.Preview, 202: schemas.Action})
def act(request: ApiRequest, uid: str, body: schemas.ActionRequest) -> Any:
    """Preview an action, or queue it. Poll the action until its state is `ended`."""
    here = site.current()
    asked = here.request_for(request.auth, _workflow(request, uid), body.name, body.argument, body.reason)
    if body.dry_run:
        return Status(200, msgspec.to_builtins(requests.preview(here.target, asked)))
    try:
        return Status(202, here.start(asked, body.fingerprint))
    except requests.ChangedError:
        if body.fingerprint is None:
            raise RefloatError("This action has a cost; preview it with dry_run, and send its fingerprint.") from None
        raise


@api.get("/incidents", response=schemas.Incidents)
def list_incidents(
    request: ApiRequest, state: Literal["open", "closed", "all"] = "open", cursor: str = "", limit: Limit = 50
) -> Page[Incident]:
    incidents = (
        Incident.objects.visible_to(request.auth).select_related("workflow__cluster").prefetch_related("remarks")
    )
    if state != "all":
        incidents = incidents.filter(closed_at__isnull=state == "open")
    return page_of(incidents, "-id", cursor, limit)


@api.get("/incidents/{int:pk}", response=schemas.Incident)
def get_incident(request: ApiRequest, pk: int) -> Incident:
    return get_object_or_404(Incident.objects.visible_to(request.auth), pk=pk)


@api.get("/actions", response=schemas.Actions)
def list_actions(request: ApiRequest, cursor: str = "", limit: Limit = 50) -> Page[Action]:
    return page_of(Action.objects.visible_to(request.auth).for_display(), "-id", cursor, limit)


@api.get("/actions/{int:pk}", response=schemas.Action)
def get_action(request: ApiRequest, pk: int) -> Action:
    return get_object_or_404(Action.objects.visible_to(request.auth).for_display(), pk=pk)


@api.get("/actions/{int:pk}/before")
def get_case_before(request: ApiRequest, pk: int) -> HttpResponse:
    """Every object that was read before the first write, as a List that `refloat diagnose` reads."""
    if (dump := get_object_or_404(Action.objects.visible_to(request.auth), pk=pk).dump_before()) is None:
        raise Http404
    return HttpResponse(dump, content_type="application/json")


@api.get("/fleet", response=Overview)
def get_fleet(request: ApiRequest) -> Overview:
    """Controllers, locks, CronWorkflows and the doctor's checkup, as read from the cluster a moment ago."""
    return overview_for(request.auth)


def _workflow(request: ApiRequest, uid: str) -> Workflow:
    if (row := Workflow.objects.visible_to(request.auth).run(uid=uid)) is None:
        raise Http404
    return row
