"""/api/v1/failures."""

from ninja import Router

from console.api.base import ApiRequest, Limit
from console.services.failures import USUAL_WINDOW, GroupDetail, detail_for, groups_for
from reconciler.history.groups import Groups

router = Router()


@router.get("/failures", response=Groups)
def list_failures(request: ApiRequest, since: str = USUAL_WINDOW, namespace: str = "", limit: Limit = 50) -> Groups:
    """Failed runs, live and archived, grouped by their cause, the largest group first."""
    return groups_for(request.auth, since, namespace, limit)


@router.get("/failures/{key}", response=GroupDetail)
def get_failure_group(request: ApiRequest, key: str, since: str = USUAL_WINDOW) -> GroupDetail:
    """With what changed since the last success, and the end of a log."""
    return detail_for(request.auth, key, since)
