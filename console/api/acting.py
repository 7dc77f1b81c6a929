"""An action on a run or a CronWorkflow, as the API takes it."""

from typing import Any

from ninja import Header, Status

from console import site
from console.api import schemas
from console.api.base import ApiRequest
from reconciler import RefloatError
from reconciler.actions import requests
from reconciler.models import CronWorkflow, Workflow

IDEMPOTENCY_KEY = Header(  # type: ignore[type-arg]
    "", alias="Idempotency-Key", max_length=255, description="Sent again, it answers with the same action."
)


def preview_or_queue(request: ApiRequest, row: Workflow | CronWorkflow, body: schemas.ActionRequest, key: str) -> Any:
    target, asked = site.current().request_for(request.auth, row, body.name, body.arguments, body.reason, key)
    if body.dry_run:
        return Status(200, requests.preview(target, asked))
    try:
        return Status(202, site.start(target, asked, body.fingerprint))
    except requests.ChangedError:
        if body.fingerprint is None:
            raise RefloatError("This action has a cost; preview it with dry_run, and send its fingerprint.") from None
        raise
