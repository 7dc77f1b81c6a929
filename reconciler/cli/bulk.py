"""An action on every workflow that the flags select: one preview, one question, an outcome for each."""

from argparse import Namespace
from concurrent.futures import Future, wait

from django.db import connection

from reconciler import Actor, Door, RefloatError
from reconciler.actions.definition import Arguments
from reconciler.actions.takeover import settle_abandoned
from reconciler.bulk import batches, dispatch
from reconciler.bulk.batches import cancel
from reconciler.bulk.previews import BatchPreview, check_size, entries_for
from reconciler.bulk.summary import summarise
from reconciler.cli import connect
from reconciler.cli.agreeing import print_summary, report_each, selection_of, tally, why_not_run
from reconciler.cli.stored import readable_policy, timings_for
from reconciler.cli.terminal import interrupt_on_sigterm, progress, say, warn
from reconciler.cluster import Cluster, read_all
from reconciler.conf import Settings
from reconciler.db.setup import open_database, open_known_database
from reconciler.incidents.causes import Cause, cause_with, runs_of
from reconciler.models import Action, Batch, BatchItem, WorkflowQuerySet
from reconciler.rules import ANY_KIND, diagnose
from reconciler.targets.target import Target
from reconciler.utils import parse_selector


def act_on_many(options: Namespace, settings: Settings, arguments: Arguments) -> int:
    cluster = connect(options, settings)
    actor = Actor(cluster.user(), Door.COMMAND)
    cause = None if options.cause is None else _cause(options.cause, cluster, settings)
    if cause and cause.failure_group:
        target = Target.register(cluster, settings, [options.namespace or ""], options.grace, readable_policy(settings))
        return act_on_failed(target, _narrowed(runs_of(cause), options), options, arguments, selection_of(options))
    planned = _preview(cluster, actor, options, settings, arguments, cause)
    summary = summarise(planned.entries)
    print_summary(summary, planned.action, cluster.identity.name, planned.selection)
    refusals = summary.refusals
    if (status := why_not_run(summary, refusals, options)) is not None:
        return status
    open_database(settings)
    target = Target.register(cluster, settings, [options.namespace or ""], options.grace)
    return _run_batch(target, batches.freeze(target, actor, planned), actor, options.reason) or int(bool(refusals))


def act_on_failed(
    target: Target, rows: WorkflowQuerySet, options: Namespace, arguments: Arguments, selection: str
) -> int:
    """The runs of a group of failures are taken from the database, since some may have left the cluster."""
    actor = Actor(target.cluster.user(), Door.COMMAND)
    if not rows.exists():
        print_summary(summarise([]), options.action, target.cluster.identity.name, selection)
        return why_not_run(summarise([]), [], options) or 0
    batch = batches.preview(target, actor, rows, options.action, arguments, selection, is_failure_group=True)
    summary = batches.summary_of(batch)
    print_summary(summary, batch.name, target.cluster.identity.name, selection)
    status = why_not_run(summary, [group.text for group in summary.left_out], options)
    return _run_batch(target, batch, actor, options.reason) if status is None else status


def _narrowed(rows: WorkflowQuerySet, options: Namespace) -> WorkflowQuerySet:
    rows = rows.selected_by(parse_selector(options.selector or ""))
    if options.namespace:
        rows = rows.filter(namespace=options.namespace)
    if options.kind:
        rows = rows.exclude(stuck_kind="") if options.kind == ANY_KIND else rows.filter(stuck_kind=options.kind)
    return rows


def _run_batch(target: Target, batch: Batch, actor: Actor, reason: str) -> int:
    batches.end_abandoned()
    settle_abandoned(target, leaves_events=True)
    batches.confirm(target, batch, actor, batch.size, reason)
    interrupt_on_sigterm()
    was_interrupted = _follow(batch, actor, dispatch.start(target, batch, actor))
    worked = _report(batch)
    return 130 if was_interrupted else int(not worked)


def _preview(
    cluster: Cluster, actor: Actor, options: Namespace, settings: Settings, arguments: Arguments, cause: Cause | None
) -> BatchPreview:
    terms = parse_selector(options.selector or "")
    with progress() as show:
        reading = read_all(cluster, [options.namespace or ""], settings, show)
    for gap in reading.gaps.values():
        warn(gap)
    now = cluster.now()
    names = [
        name
        for name, workflow in reading.inventory.workflows.items()
        if all(t.matches(workflow.meta.labels) for t in terms)
    ]
    if cause:
        uids = set(runs_of(cause).values_list("uid", flat=True))
        names = [name for name in names if reading.inventory.workflows[name].meta.uid in uids]
    timings_for(cluster, settings).fill(reading.inventory, names)
    diagnoses = [diagnose(reading.inventory.case(name), now, options.grace) for name in sorted(names)]
    if options.kind:
        diagnoses = [
            diagnosis
            for diagnosis in diagnoses
            if diagnosis.stuck and options.kind in (ANY_KIND, diagnosis.stuck[0].kind)
        ]
    check_size(len(diagnoses))
    entries = entries_for(cluster, settings, actor, diagnoses, options.action, arguments)
    return BatchPreview(options.action, selection_of(options), reading.began_at, diagnoses, entries)


def _cause(key: str, cluster: Cluster, settings: Settings) -> Cause:
    open_known_database(settings)
    cause = cause_with(key, Actor("", Door.COMMAND))
    if cause is None or cause.lead.cluster.key != cluster.identity.key:
        raise RefloatError(f"Cluster {cluster.identity.name} has no open cause {key!r}; see `refloat incident list`.")
    return cause


def _follow(batch: Batch, actor: Actor, ended: Future[None]) -> bool:
    """Wait for the batch to end. True if Ctrl-C cancelled it."""
    try:
        say(f"Started {batch}. Ctrl-C cancels what has not begun.")
        with progress() as show:
            while wait([ended], 0.5).not_done:
                show(tally(batch.counts()))
    except KeyboardInterrupt:
        connection.close()  # it may have been cut short in the middle of a query
        cancel(batch, actor)
        say("Cancelled. Waiting for the actions that have begun; Ctrl-C again leaves them unchecked.")
        ended.result()
        return True
    return False


def _report(batch: Batch) -> bool:
    """True if everything worked, follow-ups included."""
    items = BatchItem.objects.filter(batch=batch).exclude(state=BatchItem.State.LEFT_OUT).for_display()
    worked = Action.Outcome.VERIFIED
    report_each((str(item.workflow), item) for item in items.order_by("pk"))
    say(tally(batch.counts()), "bold")
    follow_ups = Action.objects.filter(follows__batch_item__batch=batch)
    return batch.counts()[worked] == batch.size and not follow_ups.exclude(outcome=worked).exists()
