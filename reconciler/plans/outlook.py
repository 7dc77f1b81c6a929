"""What Argo will do once a run moves again: the part of a preview that many plans share."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from reconciler.argo import (
    BAD,
    CENTURY,
    Case,
    Drift,
    Json,
    Node,
    Retries,
    Workflow,
    call_name,
    calls_in,
    doomed_calls,
    has_exit_hook,
    mapping,
    retry_of,
    template_of,
    text,
    uncollected,
)
from reconciler.utils import count, format_duration, listed, quoted

_TTLS = {"secondsAfterCompletion": "ends", "secondsAfterSuccess": "succeeds", "secondsAfterFailure": "fails"}
_MOST_RETRIES = 5


def steps_to_come(workflow: Workflow) -> list[str]:
    return list(dict.fromkeys(name for _, name in _calls_to_come(workflow)))


def owes_exit_handler(workflow: Workflow) -> bool:
    handler = workflow.nodes_by_name.get(f"{workflow.name}.onExit")
    return has_exit_hook(workflow.effective_spec) and (handler is None or handler.is_live)


def can_start_pods(workflow: Workflow) -> bool:
    if workflow.is_terminal or workflow.shutdown == "Terminate":
        return False
    if workflow.shutdown == "Stop":
        return owes_exit_handler(workflow) or any(has_exit_hook(call) for _, call in _calls_under_way(workflow))
    return not workflow.nodes_known or not workflow.root or bool(workflow.live_nodes) or owes_exit_handler(workflow)


def what_starts(workflow: Workflow, ended: list[Node]) -> Iterator[str]:
    if not can_start_pods(workflow):
        yield "Argo then finishes the run. No pod starts."
        return
    if not workflow.shutdown:
        yield from _retries(workflow, ended)
        to_come = _calls_to_come(workflow)
        doomed = doomed_calls(workflow, ended)
        later = dict.fromkeys(name for boundary, name in to_come if (boundary, name) not in doomed)
        if later:
            yield f"Steps that have not run yet can then start: {quoted(later)}."
        if never := dict.fromkeys(name for _, name in to_come if name not in later):
            yield f"A failure keeps these steps from running: {quoted(never)}."
    yield "Argo carries the run to its end" + (", with its exit handler." if owes_exit_handler(workflow) else ".")


def what_follows(case: Case, ended: Iterable[Node] = ()) -> tuple[str, ...]:
    return *what_starts(case.workflow, list(ended)), *clean_up(case)


def what_is_cut_short(case: Case) -> Iterator[str]:
    if case.running_pods:
        yield f"Running now: {count(len(case.running_pods), 'pod')}."
    if later := steps_to_come(case.workflow):
        yield f"These steps will not run: {quoted(later)}."


def waking_risks(case: Case, since: datetime, now: datetime) -> Iterator[str]:
    """Why starting this run's remaining pods may no longer be wanted."""
    workflow = case.workflow
    window = case.fleet.settings.wake_window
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


def secure_waiver(case: Case, drift: Drift | None, consequence: str) -> tuple[str, ...]:
    """A shutdown, any value of `suspend`, and the pass after its removal take a Secure controller past its check."""
    if not (drift and drift.is_seen):
        return ()
    certain = case.fleet.controller_of(case.workflow) is not None
    waives = "This waives" if certain else "If the controller is set to Secure, this waives"
    return (f"{waives} the Secure check: {consequence}",)


def clean_up(case: Case) -> Iterator[str]:
    """What TTL and garbage collection delete after the run has finished."""
    spec = case.workflow.effective_spec
    for field, event in _TTLS.items():
        seconds = mapping(spec, "ttlStrategy").get(field)
        if isinstance(seconds, int):
            delay = (
                f"{format_duration(timedelta(seconds=min(seconds, CENTURY)))} after" if seconds > 0 else "as soon as"
            )
            yield f"Its TTL deletes the workflow {delay} it {event}. Refloat keeps a copy."
    if strategy := text(mapping(spec, "podGC").get("strategy")):
        yield f"Pod GC ({strategy}) may then delete its pods, and their logs with them."
    due = [
        artifact
        for artifact in uncollected(case)
        if case.workflow.is_deleting or artifact.strategy == "OnWorkflowCompletion"
    ]
    if due:
        yield f"Artifact GC then deletes {listed(artifact.location for artifact in due)}."
    if case.workflow.is_deleting:
        yield "The workflow has been deleted, so it then leaves the cluster."


def _calls_under_way(workflow: Workflow) -> Iterator[tuple[str, Json]]:
    """Each with its boundary's ID."""
    groups = (node for node in workflow.live_nodes if node.type in ("Steps", "DAG"))
    return ((group.id, call) for group in groups for call in calls_in(template_of(workflow, group) or {}))


def _calls_to_come(workflow: Workflow) -> list[tuple[str, str]]:
    """Each as its boundary's ID and its name."""
    started = {(node.boundary_id, call_name(node)) for node in workflow.nodes.values()}
    calls = ((boundary, text(call.get("name"))) for boundary, call in _calls_under_way(workflow))
    return [call for call in calls if call not in started]


def _retries(workflow: Workflow, ended: list[Node]) -> Iterator[str]:
    failed = [
        (node, retry) for node in ended if node.phase in BAD and (retry := retry_of(workflow, node)) and retry.is_live
    ]
    sentences = []
    for node, retry in failed:
        retries = Retries.of(workflow, retry)
        if retries.attempts and retries.attempts[-1].id == node.id:
            sentences.append(_next_attempt(workflow, retries, node.phase))
    yield from sentences[:_MOST_RETRIES]
    if len(sentences) > _MOST_RETRIES:
        yield f"{count(len(sentences) - _MOST_RETRIES, 'more step')} may be retried too."


def _next_attempt(workflow: Workflow, retries: Retries, phase: str) -> str:
    step = retries.node.label
    if not retries.covers(phase):
        return f'Step "{step}" is not retried, since the policy {retries.policy} does not cover {phase}. It fails.'
    if retries.is_used_up:
        return f'Step "{step}" has used up its retries, so it fails.'
    of_limit = "" if retries.limit is None else f" of {retries.limit}"
    opening = f'Argo then starts retry {len(retries.attempts)}{of_limit} of "{step}"'
    if retries.is_conditional or workflow.effective_spec.get("activeDeadlineSeconds") is not None:
        return f"{opening}, if the conditions and deadlines in its spec allow that."
    return f"{opening}, after its backoff." if "backoff" in retries.strategy else f"{opening}."
