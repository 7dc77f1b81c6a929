"""/api/v1: the brakes, and handling incidents."""

from datetime import timedelta
from typing import Literal

from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema

from console import site
from console.api import schemas
from console.api.base import ApiRequest
from reconciler.durations import parse_duration
from reconciler.engine import handling
from reconciler.engine.brake_states import Brakes, brakes_of
from reconciler.errors import RefloatError
from reconciler.models import Breaker, Incident, Remark

router = Router()


class PauseRequest(Schema):
    model_config = {"extra": "forbid"}

    reason: str
    length: str = Field("", description="Such as 2h. Without it, the pause lasts until it is deleted.")


class RemarkRequest(Schema):
    model_config = {"extra": "forbid"}

    what: Literal["acknowledge", "release", "note", "mute", "unmute"]
    text: str = ""
    length: str = Field("", description="Of a mute, such as 2h.")
    take_over: bool = Field(False, description="Acknowledge it although someone else has.")


@router.get("/brakes", response=Brakes)
def get_brakes(request: ApiRequest) -> Brakes:
    return brakes_of(site.current().target.policy.current, request.auth)


@router.post("/brakes/pause", response=Brakes)
def pause(request: ApiRequest, body: PauseRequest) -> Brakes:
    handling.pause(request.auth, body.reason, _length(body.length))
    return get_brakes(request)


@router.delete("/brakes/pause", response=Brakes)
def unpause(request: ApiRequest) -> Brakes:
    handling.unpause(request.auth)
    return get_brakes(request)


@router.post("/brakes/breakers/{int:pk}/close", response=Brakes)
def close_breaker(request: ApiRequest, pk: int) -> Brakes:
    handling.close_breaker(get_object_or_404(Breaker, pk=pk), request.auth)
    return get_brakes(request)


@router.post("/incidents/{int:pk}/remarks", response=schemas.Incident)
def remark(request: ApiRequest, pk: int, body: RemarkRequest) -> Incident:
    incident = get_object_or_404(Incident.objects.visible_to(request.auth), pk=pk)
    handling.remark(incident, request.auth, Remark.What(body.what), body.text, _length(body.length), body.take_over)
    return incident


def _length(text: str) -> timedelta | None:
    try:
        return parse_duration(text) if text else None
    except ValueError as error:
        raise RefloatError(f"length: {error}.") from None
