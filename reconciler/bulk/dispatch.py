"""Running a confirmed batch: a few write at a time, and many wait side by side to see it work."""

import logging
from collections import deque
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from math import inf
from typing import Any

import msgspec
from django.db import DatabaseError

from reconciler import Actor, BusyError
from reconciler.actions import requests, runner
from reconciler.actions.choosing import Request
from reconciler.actions.claims import CLAIM
from reconciler.actions.previews import Preview
from reconciler.bulk import batches
from reconciler.db.background import in_background
from reconciler.models import Action, Batch, BatchItem, BatchQuerySet, Revision, exclusive
from reconciler.targets.target import Target
from reconciler.utils import clock

log = logging.getLogger(__name__)

WRITING_AT_ONCE = 4
UNDER_WAY_AT_ONCE = 32
_RENEW_SECONDS = 10


def start(target: Target, batch: Batch, actor: Actor) -> Future[None]:
    """Run the batch in the background."""
    return in_background(partial(_run, target, Batch.objects.get(pk=batch.pk), actor))


def _run(target: Target, batch: Batch, actor: Actor) -> None:
    try:
        user = target.cluster.user()
        waiting = deque(batch.items.filter(state=BatchItem.State.WAITING).order_by("pk").values_list("pk", flat=True))
        under_way: dict[int, runner.Running] = {}
        renewed_at = -inf
        while waiting or under_way:
            if clock.monotonic() - renewed_at >= _RENEW_SECONDS:
                renewed_at = clock.monotonic()
                _renew(batch)
            writing = [running.written for running in under_way.values() if not running.written.done()]
            if waiting and len(writing) < WRITING_AT_ONCE and len(under_way) < UNDER_WAY_AT_ONCE:
                item = waiting.popleft()
                if action := _queue(target, batch, item, actor, user):
                    under_way[item] = runner.start(target, action, actor)
                elif not _held(batch).exists():
                    waiting.clear()
            else:
                pending: list[Future[Any]] = [*writing, *(running.ended for running in under_way.values())]
                wait(pending, clock.real_seconds(_RENEW_SECONDS), FIRST_COMPLETED)
            for item in [item for item, running in under_way.items() if running.ended.done()]:
                ended = under_way.pop(item).ended
                if ended.exception():  # not the cluster's doing, which ends an Action instead
                    waiting.clear()
                else:
                    _note_follow_ups(item, ended.result()[1:])
        batches.end(batch)
    except Exception:  # its claim then runs out, which has it marked as interrupted
        log.exception("Running %s failed", batch)


def _held(batch: Batch) -> BatchQuerySet:
    """A claim that has run out, as when a laptop slept, is not taken up again."""
    return Batch.objects.filter(pk=batch.pk, state=Batch.State.RUNNING, claimed_until__gt=clock.now())


def _renew(batch: Batch) -> None:
    try:
        _held(batch).update(claimed_until=clock.now() + CLAIM)
    except DatabaseError:
        log.exception("Renewing the claim on %s failed", batch)


def _queue(target: Target, batch: Batch, pk: int, actor: Actor, user: str) -> Action | None:
    """Return None if the workflow is busy, or the batch is cancelled or lost. The runner checks the cost again."""
    waiting = BatchItem.objects.filter(pk=pk, state=BatchItem.State.WAITING)
    try:
        with exclusive():
            Revision.advance()  # its lock also keeps a cancellation from coming in between
            if not (_held(batch).exists() and (item := waiting.first())):
                return None
            agreed = requests.Agreed(msgspec.convert(item.agreed, Preview), item.kind, user)
            action = requests.queue(target, Request.agreed_to(actor, agreed.preview, batch.reason), agreed)
            waiting.update(state=BatchItem.State.STARTED, action=action)
    except BusyError as error:
        waiting.update(state=BatchItem.State.NOT_RUN, note=str(error))
        return None
    return action


def _note_follow_ups(pk: int, follow_ups: list[Action]) -> None:
    if notes := [f"Then {action.name}: {action.get_outcome_display().lower()}." for action in follow_ups]:
        BatchItem.objects.filter(pk=pk).update(note=" ".join(notes))
