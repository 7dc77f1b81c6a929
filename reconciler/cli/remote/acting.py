"""Running actions through a console, on one run, on many, or on a CronWorkflow."""

from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from reconciler import RefloatError
from reconciler.actions.definition import NothingMatchesError, NotStuckError
from reconciler.actions.offers import definition_of
from reconciler.actions.previews import Preview
from reconciler.argo import Json
from reconciler.bulk.summary import summarise
from reconciler.cli import agreeing, progress, say, workflow_name
from reconciler.cli.terminal import interrupt_on_sigterm
from reconciler.client import records
from reconciler.client.console import Console, ConsoleError
from reconciler.models import Action
from reconciler.plans.reruns import resubmission, retrying
from reconciler.utils import clock, listed

_FOLLOWS_WITHIN_SECONDS = 5


def act_on_one(console: Console, options: Namespace, params: Mapping[str, Any]) -> int:
    run = records.run_named(console, workflow_name(options.workflow, options, None), options.context, options.uid)
    try:
        shown = preview(console, run.path, options.action, params)
    except ConsoleError as error:
        if error.code != NotStuckError.code:
            raise
        say(str(error))
        return 0
    if (status := agreeing.why_not_started(shown, options)) is not None:
        return status
    actions = [followed(console, start(console, run.path, shown, options.reason))]
    while follow_up := _follow_up(console, run, actions[-1]):
        actions.append(followed(console, follow_up))
    worked = agreeing.report([(action.preview.title, action) for action in actions])
    left = [] if shown.name in (retrying.NAME, resubmission.NAME) else console.get(run.path, records.Findings).findings
    agreeing.report_still_stuck((finding.kind, finding.summary) for finding in left)
    return int(bool(left) or not worked)


def preview(console: Console, path: str, name: str, params: Mapping[str, Any]) -> Preview:
    return console.post(f"{path}/actions", Preview, {"name": name, "params": params, "dry_run": True})


def start(console: Console, path: str, shown: Preview, reason: str) -> records.Action:
    body = {"name": shown.name, "params": shown.params, "fingerprint": shown.fingerprint, "reason": reason}
    return console.post(f"{path}/actions", records.Action, body)


def followed(console: Console, action: records.Action) -> records.Action:
    with progress() as show:
        show(f"Waiting to see that {action.preview.expect}")
        return records.polled(lambda: console.get(f"/actions/{action.id}", records.Action), lambda read: read.outcome)


def _follow_up(console: Console, run: records.Run, last: records.Action) -> records.Action | None:
    """The console starts one a moment after an action has worked, if that left something to repair."""
    if last.outcome != Action.Outcome.VERIFIED or not definition_of(last.preview.name).has_follow_ups:
        return None
    deadline = clock.monotonic() + _FOLLOWS_WITHIN_SECONDS
    while True:
        left = console.get(run.path, records.Findings)
        latest = next(console.each("/actions", records.Action, uid=run.uid, limit=1), None)
        if latest and latest.follows == last.id:
            return latest
        if not (left.findings or left.warnings) or clock.monotonic() > deadline:
            return None
        clock.sleep(records.POLL_SECONDS)


def act_on_many(console: Console, options: Namespace, params: Mapping[str, Any]) -> int:
    given = {
        "selector": options.selector,
        "kind": options.kind,
        "namespace": options.namespace,
        "cluster": options.context,
    }
    filters = {name: value for name, value in given.items() if value}
    if options.cause is not None and filters:
        raise RefloatError("Through a console, --cause selects all of its runs; leave out the other filters.")
    chosen = {"filters": filters} if options.cause is None else {"cause": options.cause}
    return run_batch(
        console, chosen | {"name": options.action, "params": params}, agreeing.selection_of(options), options
    )


def run_batch(console: Console, request: Json, selection: str, options: Namespace) -> int:
    try:
        batch = console.post("/batches", records.BatchPreview, request)
    except ConsoleError as error:
        if error.code != NothingMatchesError.code:
            raise
        served = listed(view["name"] for view in console.get("/clusters", Json)["clusters"])
        agreeing.print_summary(summarise([]), request["name"], options.context or served, selection)
        return agreeing.why_not_run(summarise([]), [], options) or 0
    summary = batch.preview
    agreeing.print_summary(summary, request["name"], batch.cluster, selection)
    reasons = [group.text for group in summary.left_out] if "failure_group" in request else summary.refusals
    if (status := agreeing.why_not_run(summary, reasons, options)) is not None:
        return status
    path = f"/batches/{batch.id}"
    console.post(f"{path}/confirm", records.Batch, {"count": batch.size, "reason": options.reason})
    interrupt_on_sigterm()
    with suppress(KeyboardInterrupt):
        say(f"Started batch #{batch.id}. Ctrl-C cancels what has not begun.")
        return int(not _report(console, path) or bool(summary.refusals))
    console.post(f"{path}/cancel", records.Batch)
    say("Cancelled. Waiting for the actions that have begun; Ctrl-C again leaves them unchecked.")
    _report(console, path)
    return 130


def _report(console: Console, path: str) -> bool:
    """Wait for the batch to end. True if everything worked, follow-ups included."""

    def has_ended(read: records.Batch) -> bool:
        show(agreeing.tally(read.counts))
        return read.ended_at is not None

    with progress() as show:
        batch = records.polled(lambda: console.get(path, records.Batch), has_ended)
    items = [item for item in console.each(f"{path}/items", records.BatchItem) if item.outcome != "left-out"]
    worked = agreeing.report_each((str(item.workflow), item) for item in items)
    say(agreeing.tally(batch.counts), "bold")
    return worked and not any(item.follow_up_failed for item in items)
