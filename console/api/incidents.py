"""/api/v1/incidents and /api/v1/causes."""

from datetime import date
from typing import Any, Literal

from ninja import Field, Router, Schema

from console import site
from console.access.finding import visible_record
from console.api import schemas
from console.api.base import ApiRequest, Body, Limit, Offset
from console.services.incident_trend import DAYS, Source, daily_incidents
from reconciler.db.paging import Page, page_of
from reconciler.incidents import remarks
from reconciler.incidents.causes import CauseRecord, causes_of, members_by_cause
from reconciler.incidents.overview import IncidentRecord, Overview, incident_named, overview_for
from reconciler.models import Incident, Remark
from reconciler.rules import Category
from reconciler.utils import given_duration, storable

router = Router()


class RemarkRequest(Body):
    what: Literal["acknowledge", "release", "note", "mute", "unmute"]
    text: str = ""
    length: str = Field("", description="Of a mute, such as 2h.")
    take_over: bool = Field(False, description="Acknowledge it although someone else has.")


class Day(Schema):
    day: date
    count: int


class Series(Schema):
    kind: str
    days: list[Day] = Field(validation_alias="bars")


class Trend(Schema):
    kinds: list[Series] = Field(validation_alias="series", description=f"Incidents a day, for {DAYS} days.")
    sources: list[Source] = Field(description="The templates that keep getting stuck.")


class Causes(Schema):
    total: int
    causes: list[CauseRecord]


@router.get("/causes", response=Causes)
def list_causes(request: ApiRequest, offset: Offset = 0, limit: Limit = 50) -> Any:
    """What needs a person, in the order of the home page, without what is muted or ignored."""
    incidents = Incident.objects.visible_to(request.auth).filter(cluster__in=site.current().cluster_ids)
    groups = members_by_cause(incidents.leading().loud())
    return {"total": len(groups), "causes": list(map(CauseRecord.of, causes_of(groups[offset:][:limit], request.auth)))}


@router.get("/incidents", response=schemas.paged("Incidents", schemas.Incident))
def list_incidents(
    request: ApiRequest,
    state: Literal["open", "closed", "all"] = "open",
    category: Category | Literal["all"] = Category.STUCK,
    cause_key: str = "",
    uid: str = "",
    cursor: str = "",
    limit: Limit = 50,
) -> Page[Incident]:
    """With `uid`, those of one run."""
    rows = Incident.objects.visible_to(request.auth).select_related("workflow__cluster").prefetch_related("remarks")
    rows = rows if category == "all" else rows.filter(category=category)
    rows = rows.filter(cause_key=storable(cause_key, 17)) if cause_key else rows
    rows = rows if state == "all" else rows.filter(closed_at__isnull=state == "open")
    return page_of(rows.filter(workflow__uid=storable(uid, 129)) if uid else rows, "-id", cursor, limit)


@router.get("/incidents/overview", response=Overview)
def get_overview(request: ApiRequest) -> Overview:
    """What `refloat incident list` shows."""
    return overview_for(request.auth)


@router.get("/incidents/named", response=IncidentRecord)
def get_named_incident(request: ApiRequest, name: str, cluster: str = "") -> IncidentRecord:
    """The open one of a run or a CronWorkflow, given as NS/NAME, or of a cause, given by its key."""
    return IncidentRecord.of(incident_named(request.auth, name, cluster or None))


@router.get("/incidents/trend", response=Trend)
def get_trend(request: ApiRequest) -> Any:
    return daily_incidents(request.auth, site.current().cluster_ids)


@router.get("/incidents/{int:pk}", response=schemas.Incident)
def get_incident(request: ApiRequest, pk: int) -> Any:
    return visible_record(request.auth, "view", Incident.objects, pk)


@router.post("/incidents/{int:pk}/remarks", response=schemas.Incident)
def remark(request: ApiRequest, pk: int, body: RemarkRequest) -> Any:
    """It holds for every incident of the same cause, where you are an operator."""
    incident = visible_record(request.auth, body.what, Incident.objects, pk)
    length = given_duration(body.length) if body.length else None
    remarks.remark(incident, request.auth, Remark.What(body.what), body.text, length, body.take_over)
    return incident
