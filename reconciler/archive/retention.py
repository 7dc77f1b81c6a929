"""Deleting what is older than the retention settings allow."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from django.db import connection
from django.db.models import Exists, OuterRef, Q, QuerySet

from reconciler.archive import erasure, upkeep
from reconciler.conf import Retention
from reconciler.models import (
    BY_RETENTION,
    Action,
    Alert,
    Batch,
    BatchItem,
    Incident,
    LabelSet,
    Occurrence,
    Revision,
    Workflow,
    WorkflowQuerySet,
    exclusive,
)
from reconciler.utils import clock

log = logging.getLogger(__name__)

_FIRST_SECONDS = 5
_EVERY_SECONDS = 3600


@dataclass
class Pruned:
    runs: int = 0  # that succeeded
    failed_runs: int = 0
    audit_records: int = 0


def due(retention: Retention) -> Pruned:
    now = clock.now()
    runs, failed = (rows.filter(erased_at=None).count() for rows in _old_runs(retention, now))
    return Pruned(runs, failed, _old_actions(retention, now).count() + _old_occurrences(retention, now).count())


def prune(retention: Retention, progress: Callable[[Pruned], None] = lambda _: None) -> Pruned:
    now = clock.now()
    done = Pruned()
    for ids in erasure.in_batches(actions := _old_actions(retention, now)):
        with exclusive():
            Revision.advance()
            Incident.objects.filter(repaired_by__in=ids).update(was_repaired=True)
            done.audit_records += actions.filter(pk__in=ids).only("pk").delete()[1].get(Action._meta.label, 0)
        progress(done)
    for ids in erasure.in_batches(_old_occurrences(retention, now)):
        done.audit_records += Occurrence.objects.filter(pk__in=ids).delete()[0]
    if retention.audit:
        for ids in erasure.in_batches(Batch.objects.filter(ended_at__lt=now - retention.audit), size=1):
            Batch.objects.filter(pk__in=ids).delete()
    for counter, rows in zip(("runs", "failed_runs"), _old_runs(retention, now), strict=True):
        for ids in erasure.in_batches(
            rows.filter(Q(erased_at=None) | (Q(erased_by=BY_RETENTION) & ~_is_audited())), "created_at"
        ):
            setattr(done, counter, getattr(done, counter) + _drop(rows.filter(pk__in=ids)))
            progress(done)
    return done


@contextmanager
def housekeeping(retention: Retention) -> Iterator[None]:
    """Prune at least once an hour, in the background."""
    stop = threading.Event()

    def work() -> None:
        pause = _FIRST_SECONDS
        while not clock.wait(stop, pause):
            pause = min(4 * pause, _EVERY_SECONDS)  # often at first, while the first mirror outgrows the statistics
            try:
                if (done := prune(retention)) != Pruned():
                    log.info("Pruned %s runs and %s audit records", done.runs + done.failed_runs, done.audit_records)
                upkeep.refresh_statistics()
            except Exception:
                log.exception("Pruning the archive failed")
            finally:
                connection.close()

    threading.Thread(target=work, name="housekeeping", daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def _drop(rows: WorkflowQuerySet) -> int:
    """An audit record that is still kept needs a name to point to."""
    with exclusive():
        found = list(rows)
        Alert.objects.erase([row.pk for row in found])
        rows.filter(~_is_audited()).only("pk").delete()
        erasure.erase(list(rows.filter(erased_at=None)), BY_RETENTION)
        LabelSet.objects.drop_unused({row.label_set_id for row in found})
    return sum(not row.erased_at for row in found)


def _is_audited() -> Q:
    actions, items = (model.objects.filter(workflow=OuterRef("pk")) for model in (Action, BatchItem))
    return Q(Exists(actions)) | Q(Exists(items))


def _old_runs(retention: Retention, now: datetime) -> Iterator[WorkflowQuerySet]:
    """Those that succeeded, and then the rest."""
    for age, outcome in ((retention.runs, Q(phase="Succeeded")), (retention.failed_runs, ~Q(phase="Succeeded"))):
        if not age:
            yield Workflow.objects.none()
            continue
        ended = Q(finished_at__lt=now - age) | Q(finished_at=None, gone_at__lt=now - age)
        yield erasure.idle(Workflow.objects.filter(outcome, ended, created_at__lt=now - age, stuck_kind=""))


def _old_occurrences(retention: Retention, now: datetime) -> QuerySet[Occurrence]:
    return (
        Occurrence.objects.filter(created_at__lt=now - retention.audit)
        if retention.audit
        else Occurrence.objects.none()
    )


def _old_actions(retention: Retention, now: datetime) -> QuerySet[Action]:
    if not retention.audit:
        return Action.objects.none()
    cutoff = now - retention.audit
    old = Action.objects.filter(Q(batch_item=None) | Q(batch_item__batch__ended_at__lt=cutoff), ended_at__lt=cutoff)
    # The limit on attempts is counted from these.
    return old.exclude(Action.UNATTENDED & (Q(workflow__gone_at=None) | ~Q(workflow__stuck_kind="")))
