"""/api/v1/batches: one action on many workflows."""

from datetime import datetime
from typing import Any

import msgspec
from django.db.models import Exists, OuterRef
from ninja import Field, Router, Schema, Status

from console import site
from console.access.finding import visible_record
from console.api import schemas
from console.api.base import ApiRequest, Body, Limit
from console.services import batches as selecting
from console.services.failures import USUAL_WINDOW
from console.services.search import WorkflowSearch
from reconciler import RefloatError, models
from reconciler.bulk import batches
from reconciler.db.paging import Page, page_of

router = Router()


class BatchRequest(schemas.WithParams):
    name: str = Field(pattern="^[a-z-]{1,64}$", description="As for an action on one workflow.")
    uids: list[str] | None = None
    filters: dict[str, str] | None = Field(None, description="Instead of uids: the filters of GET /workflows.")
    cause: str | None = Field(None, description="Instead: the key of a cause, for all of its runs.")
    failure_group: str | None = Field(None, description="Instead: the key of a group, for its runs, archived ones too.")
    since: str = Field(USUAL_WINDOW, description="How far back failure_group reaches.")


class Confirmation(Body):
    count: int | None = Field(None, description="The batch's size. Needed when it has a cost.")
    reason: str = ""


class Batch(Schema):
    id: int
    cluster: str = Field(validation_alias="cluster.name")
    name: str
    selection: str
    size: int = Field(description="How many workflows it acts on, without those left out.")
    has_cost: bool
    actor: str
    door: str
    reason: str
    state: str = Field(description="previewed, running, finished, cancelled or interrupted")
    cancelled_by: str
    counts: dict[str, int] = Field(description="Workflows by outcome.")
    created_at: datetime
    confirmed_at: datetime | None
    ended_at: datetime | None


class Group(Schema):
    text: str
    workflows: list[str]


class Summary(Schema):
    plans: list[Group]
    cautions: list[Group]
    effects: list[Group]
    costs: list[Group]
    losses: list[str]
    left_out: list[Group]
    changes: list[Group]
    refusals: list[str] = Field(description="Why those were left out to which the action applies.")


class BatchPreview(Batch):
    preview: Summary

    @staticmethod
    def resolve_preview(batch: models.Batch) -> Any:
        return msgspec.to_builtins(batches.summary_of(batch))


class Item(Schema):
    workflow: schemas.WorkflowName
    outcome: str = Field(description="An action's outcome, or running, waiting, not-run or left-out.")
    detail: str
    action: int | None = Field(validation_alias="action_id")
    follow_up_failed: bool = Field(description="A repair that followed its action was not seen to work.")


@router.post("/batches", response={201: BatchPreview})
def preview_batch(request: ApiRequest, body: BatchRequest) -> Any:
    """Freeze a set and preview it. Nothing in the cluster changes until it is confirmed."""
    if [body.uids, body.filters, body.cause, body.failure_group].count(None) != 3:
        raise RefloatError("Give either uids or filters, or else a cause or a failure_group.")
    # A filter that was passed over would select more than was meant.
    for name, value in (body.filters or {}).items():
        if name not in WorkflowSearch.base_fields or not value.strip():
            raise RefloatError(f"The filter {name!r} is unknown or empty; see GET /workflows.")
    if body.uids is not None:
        selection = selecting.ticked(body.uids)
    elif body.cause is not None:
        selection = selecting.of_cause(body.cause, request.auth)
    elif body.failure_group is not None:
        selection = selecting.of_failure_group(body.failure_group, body.since, request.auth)
    else:
        selection = selecting.matching(WorkflowSearch(body.filters), request.auth)
    return Status(201, selecting.preview_batch(request.auth, selection, body.name, body.arguments))


@router.get("/batches", response=schemas.paged("Batches", Batch))
def list_batches(request: ApiRequest, cursor: str = "", limit: Limit = 50) -> Page[models.Batch]:
    """Those that were confirmed."""
    return page_of(models.Batch.objects.visible_to(request.auth).confirmed(), "-id", cursor, limit)


@router.get("/batches/{int:pk}", response=BatchPreview)
def get_batch(request: ApiRequest, pk: int) -> models.Batch:
    batch: models.Batch = visible_record(request.auth, "view", models.Batch.objects, pk)
    return batch


@router.get("/batches/{int:pk}/items", response=schemas.paged("Items", Item))
def list_batch_items(request: ApiRequest, pk: int, cursor: str = "", limit: Limit = 50) -> Page[models.BatchItem]:
    items = models.BatchItem.objects.filter(batch=get_batch(request, pk))
    failed = models.Action.objects.filter(follows=OuterRef("action")).exclude(outcome=models.Action.Outcome.VERIFIED)
    return page_of(items.for_display().annotate(follow_up_failed=Exists(failed)), "id", cursor, limit)


@router.post("/batches/{int:pk}/confirm", response={202: Batch})
def confirm_batch(request: ApiRequest, pk: int, body: Confirmation) -> Any:
    """Start it. Asking again starts nothing more. Poll the batch until it has an `ended_at`."""
    batch = get_batch(request, pk)
    site.current().start_batch(batch, request.auth, body.count, body.reason)
    return Status(202, batch)


@router.post("/batches/{int:pk}/cancel", response=Batch)
def cancel_batch(request: ApiRequest, pk: int) -> models.Batch:
    """Start no more of it. Actions that have begun are seen through."""
    batch = get_batch(request, pk)
    batches.cancel(batch, request.auth)
    return batch
