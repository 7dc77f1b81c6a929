"""/api/v1/audit and /api/v1/actions. Nothing here changes a record."""

from typing import Any, Literal

from django.http import HttpResponse
from ninja import Router

from console.access.finding import visible_record
from console.api import schemas
from console.api.base import ApiRequest, Limit, answering, parameters_of
from console.services.audit import AuditSearch, dump_before, exported
from reconciler.audit import audit_log
from reconciler.db.paging import Page, page_of
from reconciler.models import Action
from reconciler.utils import storable

router = Router()
_FILTERS = {"parameters": parameters_of(AuditSearch)}


@router.get("/audit", response=schemas.paged("Entries", audit_log.Entry), openapi_extra=_FILTERS)
def list_audit(request: ApiRequest, cursor: str = "", limit: Limit = 50) -> Any:
    """Actions, refused attempts, and changes within Refloat, the newest first."""
    rows, next_cursor = audit_log.page(request.auth, AuditSearch(request.GET).filters(), cursor, limit)
    return {"rows": rows, "next_cursor": next_cursor}


@router.get("/audit/export", openapi_extra=_FILTERS | answering("application/x-ndjson", "text/csv"))
def export_audit(request: ApiRequest, format: Literal["jsonl", "csv"] = "jsonl") -> HttpResponse:
    return exported(request.auth, AuditSearch(request.GET).filters(), format)


@router.get("/actions", response=schemas.paged("Actions", schemas.Action))
def list_actions(
    request: ApiRequest,
    uid: str = "",
    on: Literal["workflow", "cron"] = "workflow",
    cursor: str = "",
    limit: Limit = 50,
) -> Page[Action]:
    """With `uid`, those on one run or CronWorkflow."""
    rows = Action.objects.visible_to(request.auth).for_display().exclude(**{on: None})
    return page_of(rows.filter(**{f"{on}__uid": storable(uid, 129)}) if uid else rows, "-id", cursor, limit)


@router.get("/actions/{int:pk}", response=schemas.Action)
def get_action(request: ApiRequest, pk: int) -> Any:
    return visible_record(request.auth, "view", Action.objects.for_display(), pk)


@router.get("/actions/{int:pk}/before", openapi_extra=answering("application/json"))
def get_case_before(request: ApiRequest, pk: int) -> HttpResponse:
    """What was read before the first write, as a List that `refloat diagnose` reads. Masked, except for an admin."""
    return dump_before(request.auth, pk)
