"""/api/v1/failures."""

from typing import Any

from ninja import Field, Router, Schema

from console.api.base import ApiRequest, Limit
from console.services.failures import USUAL_WINDOW, GroupDetail, detail_for, groups_for, log_of
from reconciler.history.changes import Excerpt
from reconciler.history.groups import FailureGroups

router = Router()


class Log(Schema):
    excerpt: Excerpt | None = Field(description="Null when no pod is left, and no log was kept.")


@router.get("/failures", response=FailureGroups)
def list_failures(
    request: ApiRequest,
    since: str = USUAL_WINDOW,
    namespace: str = "",
    cluster: str = "",
    key: str = "",
    limit: Limit = 50,
) -> FailureGroups:
    """Failed runs, live and archived, grouped by their cause, the largest group first."""
    return groups_for(request.auth, since, namespace, limit, cluster, key)


@router.get("/failures/{key}", response=GroupDetail)
def get_failure_group(request: ApiRequest, key: str, since: str = USUAL_WINDOW) -> GroupDetail:
    """With what changed since the last success."""
    return detail_for(request.auth, key, since)


@router.get("/failures/{key}/log", response=Log)
def get_failure_log(request: ApiRequest, key: str) -> Any:
    """The last lines of the failed container of a recent run."""
    return {"excerpt": log_of(request.auth, key)}
