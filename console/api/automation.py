"""/api/v1: the brakes, the policy and the alerts' backlog."""

from datetime import datetime
from typing import Any

from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema

from console import site
from console.api.base import ApiRequest, Body
from console.services import alerts, policy
from reconciler.automation import brakes
from reconciler.automation.brakes import Brakes, brakes_of
from reconciler.models import Breaker
from reconciler.utils import given_duration

router = Router()


class PauseRequest(Body):
    reason: str
    length: str = Field("", description="Such as 2h. Without it, the pause lasts until it is deleted.")


class Receiver(Schema):
    name: str
    is_in_policy: bool
    waiting: int
    since: datetime | None
    error: str
    sent_at: datetime | None


class Policy(Schema):
    lines: list[str] = Field(description="The policy in sentences.")
    problem: str
    receivers: list[Receiver]


@router.get("/policy", response=Policy)
def get_policy(request: ApiRequest) -> Any:
    return policy.policy_for(request.auth) | alerts.context(request.auth)


@router.get("/brakes", response=Brakes)
def get_brakes(request: ApiRequest) -> Brakes:
    return brakes_of(site.current().policy.current, request.auth)


@router.post("/brakes/pause", response=Brakes)
def pause(request: ApiRequest, body: PauseRequest) -> Brakes:
    brakes.pause(request.auth, body.reason, given_duration(body.length) if body.length else None)
    return get_brakes(request)


@router.delete("/brakes/pause", response=Brakes)
def unpause(request: ApiRequest) -> Brakes:
    brakes.unpause(request.auth)
    return get_brakes(request)


@router.post("/brakes/breakers/{int:pk}/close", response=Brakes)
def close_breaker(request: ApiRequest, pk: int) -> Brakes:
    brakes.close_breaker(get_object_or_404(Breaker.objects.visible_to(request.auth), pk=pk), request.auth)
    return get_brakes(request)
