"""/api/v1/crons."""

from typing import Any

from ninja import Router

from console.api import schemas
from console.api.acting import IDEMPOTENCY_KEY, preview_or_queue
from console.api.base import ApiRequest, Limit
from console.services.crons import crons_for, visible_cron
from reconciler.actions.crons.choosing import cancel_backfill
from reconciler.actions.previews import Preview
from reconciler.crons.summaries import CronSummary, summaries_of
from reconciler.crons.ticks import MOST_KEPT
from reconciler.db.paging import page_of
from reconciler.utils import clock

router = Router()


@router.get("/crons", response=schemas.paged("Crons", CronSummary))
def list_crons(request: ApiRequest, q: str = "", cursor: str = "", limit: Limit = 50) -> Any:
    """Each with its last 20 ticks and its next one."""
    page = page_of(crons_for(request.auth, q).select_related("cluster"), "namespace,name", cursor, limit)
    return {"rows": summaries_of(page.rows, clock.now(), past=20, coming=1), "next_cursor": page.next_cursor}


@router.get("/crons/{uid}", response=CronSummary)
def get_cron(request: ApiRequest, uid: str) -> CronSummary:
    """With every tick that is kept, and the next five."""
    return summaries_of([visible_cron(request.auth, "view", uid=uid)], clock.now(), MOST_KEPT, coming=5)[0]


@router.post("/crons/{uid}/actions", response={200: Preview, 202: schemas.Action})
def act_on_cron(request: ApiRequest, uid: str, body: schemas.ActionRequest, key: str = IDEMPOTENCY_KEY) -> Any:
    """As for a workflow. The names are cron-suspend, cron-resume, cron-run and cron-backfill."""
    return preview_or_queue(
        request, visible_cron(request.auth, "view" if body.dry_run else body.name, uid=uid), body, key
    )


@router.post("/crons/{uid}/cancel-backfill", response=schemas.Action)
def cancel_cron_backfill(request: ApiRequest, uid: str) -> Any:
    """Start no more of its runs."""
    return cancel_backfill(visible_cron(request.auth, "cancel-backfill", uid=uid), request.auth)
