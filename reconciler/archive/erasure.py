"""Erasing what archived runs held, while the audit log still says who did what to them."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from reconciler.archive import upkeep
from reconciler.argo import Owner
from reconciler.argo import workflow as argo
from reconciler.db.paging import page_of
from reconciler.mirror.storing import NO_PODS
from reconciler.models import (
    Action,
    Alert,
    Baseline,
    BatchItem,
    Failure,
    Incident,
    LabelSet,
    LogTail,
    Revision,
    Workflow,
    WorkflowBody,
    WorkflowQuerySet,
    compress,
    exclusive,
)
from reconciler.utils import clock

BATCH = 200
_EMPTIED = dict.fromkeys(
    ("message", "title", "keywords", "template", "cron", "problem", "stuck_kind", "archived_kind"), ""
)
_EMPTIED_OF_PREVIEWS = ("effects", "costs", "losses", "cautions", "instead", "changes")


def idle(rows: WorkflowQuerySet) -> WorkflowQuerySet:
    """Those that have left the cluster, and that no action is working on."""
    return rows.exclude(gone_at=None).filter(~Exists(Action.objects.under_way().filter(workflow=OuterRef("pk"))))


def in_batches(rows: QuerySet[Any], order: str = "id", size: int = BATCH) -> Iterator[list[int]]:
    """Their IDs, with a pause between batches for other writers. Check each batch again inside its transaction."""
    cursor = ""
    while (page := page_of(rows.only(order), order, cursor, size)).rows:
        yield [row.pk for row in page.rows]
        if not page.next_cursor:
            return
        cursor = page.next_cursor
        clock.sleep(upkeep.PAUSE_SECONDS)


def purge(rows: WorkflowQuerySet, by: str, progress: Callable[[int], None]) -> int:
    done = 0
    for ids in in_batches(idle(rows)):
        with exclusive():
            found = list(idle(rows).filter(pk__in=ids))
            # A backfill's record holds the spec of each run that it made.
            for cluster, namespace, name in {(row.cluster_id, row.namespace, row.cron) for row in found if row.cron}:
                _erase_actions(
                    Action.objects.filter(cluster=cluster, namespace=namespace, cron__name=name).exclude(ended_at=None)
                )
            erase([row for row in found if not row.is_purged], by)
            erase_from_audit([row.pk for row in found])
            # A baseline holds the names of steps, so it goes with the last run of its series.
            others = Workflow.objects.filter(series=OuterRef("series"), cluster=OuterRef("cluster"), erased_at=None)
            Baseline.objects.filter(~Exists(others), series__in={row.series for row in found}).delete()
        progress(done := done + len(found))
    upkeep.scrub_storage()
    return done


def erase(rows: list[Workflow], by: str) -> None:
    """Leave the name, the result and the times. Call it inside `exclusive`."""
    Incident.objects.filter(workflow__in=rows).delete()
    LogTail.objects.filter(workflow__in=rows).delete()
    Failure.objects.filter(workflow__in=rows).delete()
    for row in rows:
        name_only = argo.Workflow.gone(row.namespace, Owner(name=row.name, uid=row.uid)).raw
        WorkflowBody.objects.filter(workflow=row).update(manifest=compress(name_only), pods=compress(NO_PODS))
    Workflow.objects.filter(pk__in=[row.pk for row in rows]).update(
        **_EMPTIED,
        warnings=None,
        why=None,
        label_set=None,
        erased_at=clock.now(),
        erased_by=by[:253],
        revision=Revision.advance(),
    )
    LabelSet.objects.drop_unused({row.label_set_id for row in rows})


def erase_from_audit(workflow_ids: Collection[int]) -> None:
    Alert.objects.erase(workflow_ids)
    _erase_actions(Action.objects.filter(workflow__in=workflow_ids))
    for item in BatchItem.objects.filter(workflow__in=workflow_ids, agreed__isnull=False):
        BatchItem.objects.filter(pk=item.pk).update(agreed=_bare(item.agreed))


def _erase_actions(actions: QuerySet[Action]) -> None:
    for action in actions.defer("case_before"):
        Action.objects.filter(pk=action.pk).update(
            case_before=None, goal=None, preview=_bare(action.preview), writes=without_bodies(action.writes)
        )


def _bare(preview: Any) -> Any:
    emptied: dict[str, Any] = {key: [] for key in _EMPTIED_OF_PREVIEWS}
    return (
        preview | emptied | {"argument": "", "problem": "", "params": {}, "writes": without_bodies(preview["writes"])}
    )


def without_bodies(writes: list[Any]) -> list[Any]:
    return [write | {"body": None} for write in writes]
