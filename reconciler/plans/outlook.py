"""What Argo will do once a run moves again: the part of a preview that many plans share."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from reconciler.argo.artifacts import uncollected
from reconciler.argo.blocking import retry_of
from reconciler.argo.case import Case
from reconciler.argo.nodes import BAD, Node
from reconciler.argo.templates import call_name, calls_in, has_exit_hook, template_of
from reconciler.argo.types import mapping, text
from reconciler.argo.workflow import Workflow
from reconciler.durations import format_duration
from reconciler.phrases import count, listed, quoted

_TTLS = {"secondsAfterCompletion": "ends", "secondsAfterSuccess": "succeeds", "secondsAfterFailure": "fails"}
_MOST_RETRIES = 5
_CENTURY = 100 * 365 * 86400


def steps_to_come(workflow: Workflow) -> list[str]:
    started = {(node.boundary_id, call_name(node)) for node in workflow.nodes.values()}
    names = (
        text(call.get("name"))
        for node in workflow.live_nodes
        if node.type in ("Steps", "DAG")
        for call in calls_in(template_of(workflow, node) or {})
        if (node.id, text(call.get("name"))) not in started
    )
    return list(dict.fromkeys(names))


def owes_exit_handler(workflow: Workflow) -> bool:
    handler = workflow.nodes_by_name.get(f"{workflow.name}.onExit")
    return has_exit_hook(workflow.effective_spec) and (handler is None or handler.is_live)


def can_start_pods(workflow: Workflow) -> bool:
    if workflow.is_terminal or workflow.shutdown == "Terminate":
        return False
    if workflow.shutdown == "Stop":
        return owes_exit_handler(workflow) or any(map(has_exit_hook, _calls_under_way(workflow)))
    return not workflow.nodes_known or not workflow.root or bool(workflow.live_nodes) or owes_exit_handler(workflow)


def what_starts(workflow: Workflow, ended: list[Node]) -> Iterator[str]:
    if not can_start_pods(workflow):
        yield "Argo then finishes the run. No pod starts."
        return
    if not workflow.shutdown:
        parents = (retry_of(workflow, node) for node in ended if node.phase in BAD)
        retries = list({retry.id: retry for retry in parents if retry and retry.is_live}.values())
        yield from (_next_attempt(workflow, retry) for retry in retries[:_MOST_RETRIES])
        if len(retries) > _MOST_RETRIES:
            yield f"{count(len(retries) - _MOST_RETRIES, 'more step')} may be retried too."
        if later := steps_to_come(workflow):
            yield f"Steps that have not run yet can then start: {quoted(later)}."
    yield "Argo carries the run to its end" + (", with its exit handler." if owes_exit_handler(workflow) else ".")


def what_is_cut_short(case: Case) -> Iterator[str]:
    if case.running_pods:
        yield f"Running now: {count(len(case.running_pods), 'pod')}."
    if later := steps_to_come(case.workflow):
        yield f"These steps will not run: {quoted(later)}."


def waking_risks(case: Case, since: datetime, now: datetime) -> Iterator[str]:
    """Why starting this run's remaining pods may no longer be wanted."""
    workflow, window = case.workflow, case.fleet.settings.wake_window
    if not can_start_pods(workflow):
        return
    if workflow.is_deleting:
        yield "Someone has deleted this run, and it would still start new pods."
    if now - since >= window:
        yield f"It has been stuck for over {format_duration(window)}, so the work that it starts may be out of date."
    later = case.fleet.has_later_run(workflow)
    if later:
        yield f"CronWorkflow {workflow.cron} has started a later run, whose work this one may undo."
    elif later is None:
        yield f"CronWorkflow {workflow.cron} could not be read, so a later run may have replaced this one."


def clean_up(case: Case) -> Iterator[str]:
    """What TTL and garbage collection delete after the run has finished."""
    workflow = case.workflow
    spec = workflow.effective_spec
    for field, event in _TTLS.items():
        seconds = mapping(spec, "ttlStrategy").get(field)
        if isinstance(seconds, int):
            delay = (
                f"{format_duration(timedelta(seconds=min(seconds, _CENTURY)))} after" if seconds > 0 else "as soon as"
            )
            yield f"Its TTL deletes the workflow {delay} it {event}. Refloat keeps a copy."
    if strategy := text(mapping(spec, "podGC").get("strategy")):
        yield f"Pod GC ({strategy}) may then delete its pods, and their logs with them."
    due = [each for each in uncollected(case) if workflow.is_deleting or each.strategy == "OnWorkflowCompletion"]
    if due:
        yield f"Artifact GC then deletes {listed(each.location for each in due)}."
    if workflow.is_deleting:
        yield "The workflow has been deleted, so it then leaves the cluster."


def _calls_under_way(workflow: Workflow) -> Iterator[dict[str, object]]:
    for node in workflow.live_nodes:
        if node.type in ("Steps", "DAG"):
            yield from calls_in(template_of(workflow, node) or {})


def _next_attempt(workflow: Workflow, retry: Node) -> str:
    attempts = sum(
        key in workflow.nodes and workflow.nodes[key].name.startswith(retry.name + "(") for key in retry.children
    )
    strategy = mapping(template_of(workflow, retry), "retryStrategy") or mapping(
        workflow.effective_spec, "retryStrategy"
    )
    limit = str(strategy.get("limit", ""))
    if limit.isdecimal() and attempts > int(limit[:9]):
        return f'Step "{retry.label}" has used up its retries, so it fails.'
    of_limit = f" of {limit}" if limit.isdecimal() else ""
    return f'Argo then starts retry {attempts}{of_limit} of "{retry.label}", if its retry policy covers this failure.'
