"""Running a confirmed batch: a few write at a time, and many wait side by side to see it work."""

import logging
import threading
from collections import deque
from contextlib import ExitStack

import msgspec
from django.db import DatabaseError, connection

from reconciler.actions import requests
from reconciler.actions.previews import Preview
from reconciler.actions.runner import execute
from reconciler.actors import Actor
from reconciler.bulk import batches
from reconciler.errors import BusyError
from reconciler.models import Action, Batch, BatchItem, Revision, exclusive
from reconciler.models.batch import BatchQuerySet
from reconciler.targets.target import Target
from reconciler.utils import clock

log = logging.getLogger(__name__)

WRITING_AT_ONCE = 4
UNDER_WAY_AT_ONCE = 32
_RENEW_SECONDS = 10


def start(target: Target, batch: Batch, actor: Actor) -> threading.Event:
    """Run it in the background. The event is set when it has ended."""
    runner = _Runner(target, Batch.objects.get(pk=batch.pk), actor)
    # Not a pool: Python waits for one as it exits, so a stopped console would go on writing.
    threading.Thread(target=runner.run, name=str(batch), daemon=True).start()
    return runner.ended


class _Runner:
    def __init__(self, target: Target, batch: Batch, actor: Actor) -> None:
        self.ended = threading.Event()
        self._target, self._batch, self._actor = target, batch, actor
        self._turns = threading.Semaphore(WRITING_AT_ONCE)
        self._waiting = deque(
            batch.items.filter(state=BatchItem.State.WAITING).order_by("pk").values_list("pk", flat=True)
        )

    def run(self) -> None:
        try:
            user, size = self._target.cluster.user(), min(UNDER_WAY_AT_ONCE, len(self._waiting))
            workers = [threading.Thread(target=self._work, args=(user,), daemon=True) for _ in range(size)]
            for worker in workers:
                worker.start()
            while alive := [worker for worker in workers if worker.is_alive()]:
                self._renew()
                alive[0].join(_RENEW_SECONDS)
            batches.end(self._batch)
        except Exception:  # its claim then runs out, which stops the workers and has it marked as interrupted
            log.exception("Running %s failed", self._batch)
        finally:
            connection.close()
            self.ended.set()

    def _held(self) -> BatchQuerySet:
        """A claim that has run out, as when a laptop slept, is not taken up again."""
        return Batch.objects.filter(pk=self._batch.pk, state=Batch.State.RUNNING, claimed_until__gt=clock.now())

    def _renew(self) -> None:
        try:
            self._held().update(claimed_until=clock.now() + requests.CLAIM)
        except DatabaseError:
            log.exception("Renewing the claim on %s failed", self._batch)

    def _work(self, user: str) -> None:
        try:
            while self._next(user):
                pass
        except Exception:  # not the cluster's doing, which ends an Action instead; so nothing more is started
            log.exception("An action of %s failed", self._batch)
            self._waiting.clear()
        finally:
            connection.close()

    def _next(self, user: str) -> bool:
        with ExitStack() as turn:
            turn.enter_context(self._turns)
            try:
                item = BatchItem.objects.filter(pk=self._waiting.popleft())
            except IndexError:
                return False
            try:
                action = self._queue(item.select_related("workflow").get(), user)
            except BusyError as error:
                item.filter(state=BatchItem.State.WAITING).update(state=BatchItem.State.NOT_RUN, note=str(error))
                return True
            if action is None:
                return False
            _, *follow_ups = execute(self._target, action, self._actor, on_written=turn.close)
        if follow_ups:
            notes = (f"Then {each.name}: {each.get_outcome_display().lower()}." for each in follow_ups)
            item.update(note=" ".join(notes))
        return True

    def _queue(self, item: BatchItem, user: str) -> Action | None:
        """None once the batch is cancelled or lost. The executor checks the cost against what was agreed."""
        agreed = msgspec.convert(item.agreed, Preview)
        name = (agreed.namespace, agreed.workflow)
        request = requests.Request(self._actor, name, agreed.uid, agreed.name, agreed.argument, self._batch.reason)
        with exclusive():
            Revision.advance()  # its lock also keeps a cancellation from coming in between
            waiting = BatchItem.objects.filter(pk=item.pk, state=BatchItem.State.WAITING)
            if not (self._held().exists() and waiting.exists()):
                return None
            action = requests.queue(self._target, request, agreed, item.kind, user)
            waiting.update(state=BatchItem.State.STARTED, action=action)
        return action
