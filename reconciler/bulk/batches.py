"""The life of a batch: frozen at its preview, confirmed once, and then finished, cancelled or interrupted."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

import msgspec

from reconciler import Actor, RefloatError, Role
from reconciler.actions.claims import CLAIM
from reconciler.actions.definition import Arguments, NothingMatchesError
from reconciler.actions.offers import definition_of
from reconciler.actions.previews import Preview, without_values
from reconciler.audit import auditing, reasons
from reconciler.bulk.previews import MOST_WORKFLOWS, BatchPreview, Entry, check_size, entries_for, entries_for_copies
from reconciler.bulk.reruns import held_back
from reconciler.bulk.summary import Summary, summarise
from reconciler.cluster import read_all
from reconciler.mirror import masking, mirror
from reconciler.models import PREVIEW_LASTS, Batch, BatchItem, Revision, Workflow, WorkflowQuerySet, exclusive
from reconciler.policy.authority import NotAllowedError, require
from reconciler.rules import diagnose
from reconciler.targets.target import Target
from reconciler.utils import clock, format_duration, storable

_PREVIEWS_KEPT = timedelta(days=1)
_MOST_LISTED_APART = 5  # namespaces; beyond that, one list of them all is quicker


def preview(
    target: Target,
    actor: Actor,
    rows: WorkflowQuerySet,
    action: str,
    arguments: Arguments = "",
    selection: str = "",
    is_failure_group: bool = False,
) -> Batch:
    """Freeze these stored runs as a set, each with what the action would do to it, live or archived."""
    chosen = list(rows.visible_to(actor).select_related("cluster").order_by("namespace", "name")[: MOST_WORKFLOWS + 1])
    check_size(len(chosen))
    if not chosen:
        raise NothingMatchesError("No workflow in the cluster matches, so there is nothing to act on.")
    ours = [row for row in chosen if row.cluster_id == target.cluster_id]
    reaches_archive = definition_of(action).reaches_archive
    here = {row.uid: row.namespace for row in ours if reaches_archive or not row.gone_at}
    namespaces: Sequence[str] = sorted(set(here.values()))
    if len(namespaces) > _MOST_LISTED_APART and "" in target.namespaces:
        namespaces = [""]
    reading = read_all(target.cluster, namespaces, target.settings)
    now = target.cluster.now()
    held = held_back(ours, reading.inventory.fleet) if is_failure_group else {}
    wanted = here.keys() - {row.uid for row in held}
    names = sorted(name for name, workflow in reading.inventory.workflows.items() if workflow.meta.uid in wanted)
    target.timings.fill(reading.inventory, names)
    diagnoses = [diagnose(reading.inventory.case(name), now, target.grace) for name in names]
    entries = entries_for(target.cluster, target.settings, actor.at(target.cluster_id), diagnoses, action, arguments)
    found = {(target.cluster_id, diagnosis.case.workflow.meta.uid) for diagnosis in diagnoses}
    absent = [row for row in chosen if (row.cluster_id, row.uid) not in found]
    copies = [row for row in absent if reaches_archive and row.uid in wanted and not row.erased_at]
    others = {row: Entry(str(row), why_not=held.get(row) or _why_absent(target, row)) for row in absent}
    others |= entries_for_copies(target, actor.at(target.cluster_id), copies, action, arguments)
    return freeze(target, actor, BatchPreview(action, selection, reading.began_at, diagnoses, entries), others.items())


def freeze(target: Target, actor: Actor, planned: BatchPreview, absent: Iterable[tuple[Workflow, Entry]] = ()) -> Batch:
    """Store a preview as a batch that awaits confirmation. `absent` are runs that are not in the cluster."""
    mirror.record(target.cluster_id, planned.diagnoses, planned.read_at)
    uids = [diagnosis.case.workflow.meta.uid for diagnosis in planned.diagnoses]
    stored = Workflow.objects.filter(cluster=target.cluster_id).only("uid", "namespace")
    rows = {row.uid: row for start in range(0, len(uids), 500) for row in stored.filter(uid__in=uids[start:][:500])}
    pairs = [(rows[uid], entry) for uid, entry in zip(uids, planned.entries, strict=True)]
    pairs += absent
    agreed = [entry.agreed for _, entry in pairs if entry.agreed]
    with exclusive():
        Batch.objects.filter(state=Batch.State.PREVIEWED, created_at__lt=clock.now() - _PREVIEWS_KEPT).delete()
        batch = Batch.objects.create(
            cluster_id=target.cluster_id,
            name=planned.action[:64],
            selection=storable(planned.selection, 5000),
            size=len(agreed),
            has_cost=any(preview.costs for preview in agreed),
            actor=actor.name[:253],
            door=actor.door,
            created_at=planned.read_at,
        )
        BatchItem.objects.bulk_create(_item(batch, row, entry) for row, entry in pairs)
    return batch


def summary_of(batch: Batch) -> Summary:
    items = batch.items.order_by("pk").values_list("namespace", "workflow__name", "agreed", "note", "is_refused")
    return summarise(
        [
            Entry(f"{namespace}/{name}", msgspec.convert(agreed, Preview | None), why_not=note, is_refused=is_refused)
            for namespace, name, agreed, note, is_refused in items
        ]
    )


def confirm(target: Target, batch: Batch, actor: Actor, count: int | None, reason: str = "") -> bool:
    """True for the one caller that must now run it. `count` is the size as typed, which a cost requires."""
    for place in _places(batch):
        with auditing.attempt(actor, batch.name, place, reason):
            require(actor.at(batch.cluster_id), Role.OPERATOR, place.namespace)  # the runner checks each plan too
            if batch.actor != actor.name[:253]:
                raise NotAllowedError("Only whoever made a preview can confirm it; make one of your own.")
    if batch.state != Batch.State.PREVIEWED:
        return False
    if batch.cluster_id != target.cluster_id:
        raise RefloatError(f"This console is not connected to cluster {batch.cluster}.")
    if batch.has_expired:
        raise RefloatError(f"This preview is over {format_duration(PREVIEW_LASTS)} old; make a new one.")
    if not batch.size:
        for place in _places(batch):
            why = batch.items.filter(namespace=place.namespace).values_list("note", flat=True)[0]
            auditing.refused(actor, batch.name, why, place, reason)
        raise RefloatError("Every workflow was left out, so there is nothing to confirm.")
    if count != batch.size and (batch.has_cost or count is not None):
        raise RefloatError(f"Nothing was changed. To accept the cost, give the number of workflows: {batch.size}.")
    now = clock.now()
    changes = {
        "reason": reasons.clean_reason(reason),
        "door": actor.door,
        "confirmed_at": now,
        "claimed_until": now + CLAIM,
    }
    with exclusive():
        Revision.advance()
        unconfirmed = Batch.objects.filter(pk=batch.pk, state=Batch.State.PREVIEWED)
        is_first = bool(unconfirmed.update(state=Batch.State.RUNNING, **changes))
    batch.refresh_from_db()
    return is_first


def cancel(batch: Batch, actor: Actor) -> None:
    """Start no more. An action that has begun is seen through, since half a plan is worse than all of it."""
    for place in (places := _places(batch)):
        with auditing.attempt(actor, "cancel-batch", place):
            require(actor.at(batch.cluster_id), Role.OPERATOR, place.namespace)
    with exclusive():
        Revision.advance()
        running = Batch.objects.filter(pk=batch.pk, state=Batch.State.RUNNING)
        if running.exists() and _drop_waiting(batch, f"Cancelled by {actor.name}."):
            running.update(cancelled_by=actor.name[:253])
            for place in places:
                auditing.done(actor, "cancel-batch", str(batch), place)
    batch.refresh_from_db()


def end(batch: Batch, died: bool = False) -> None:
    """With `died`, only if its claim has run out. Whatever still waits is never run: its preview has aged unwatched."""
    with exclusive():
        Revision.advance()
        running = Batch.objects.filter(pk=batch.pk, state=Batch.State.RUNNING)
        if current := (running.filter(claimed_until__lt=clock.now()) if died else running).first():
            if _drop_waiting(batch, "Refloat stopped before it got here.") or died:
                state = Batch.State.INTERRUPTED
            else:
                state = Batch.State.CANCELLED if current.cancelled_by else Batch.State.FINISHED
            running.update(state=state, ended_at=clock.now())
            _forget_values(batch)
    batch.refresh_from_db()


def end_abandoned() -> None:
    for batch in Batch.objects.filter(state=Batch.State.RUNNING, claimed_until__lt=clock.now()):
        end(batch, died=True)


def _places(batch: Batch) -> list[auditing.Place]:
    items = batch.items.exclude(state=BatchItem.State.LEFT_OUT) if batch.size else batch.items.all()
    return [
        auditing.Place(batch.cluster_id, namespace)
        for namespace in sorted(set(items.values_list("namespace", flat=True)))
    ]


def _drop_waiting(batch: Batch, why: str) -> int:
    return batch.items.filter(state=BatchItem.State.WAITING).update(state=BatchItem.State.NOT_RUN, note=why)


def _forget_values(batch: Batch) -> None:
    for item in batch.items.filter(agreed__isnull=False) if masking.is_on() else ():
        BatchItem.objects.filter(pk=item.pk).update(agreed=without_values(item.agreed))


def _why_absent(target: Target, row: Workflow) -> str:
    if row.cluster_id == target.cluster_id:
        return "It has left the cluster."
    return f"This console is not connected to cluster {row.cluster}."


def _item(batch: Batch, row: Workflow, entry: Entry) -> BatchItem:
    return BatchItem(
        batch=batch,
        namespace=row.namespace,
        workflow=row,
        agreed=msgspec.to_builtins(entry.agreed),
        kind=entry.kind,
        is_refused=entry.is_refused,
        state=BatchItem.State.WAITING if entry.agreed else BatchItem.State.LEFT_OUT,
        note=entry.why_not.replace("\0", ""),
    )
