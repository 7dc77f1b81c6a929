"""What an unfinished run is doing or waiting for."""

import re
from datetime import datetime

from reconciler.argo.case import Case
from reconciler.argo.claims import Wait
from reconciler.argo.locks import Lock
from reconciler.argo.nodes import Node
from reconciler.argo.runs import is_postponed
from reconciler.argo.templates import template_of
from reconciler.argo.types import latest, mapping
from reconciler.argo.workflow import Workflow
from reconciler.durations import parse_duration
from reconciler.phrases import count, shortened
from reconciler.rules.queues import awaited_locks
from reconciler.rules.sentences import Why

_BACKOFF_PART = re.compile(r"(\d+) ([dhms])")  # as in "Backoff for 2 minutes 30 seconds"
_UNTIL_RESUMED = "Suspended until someone resumes it"


def why_waiting(case: Case) -> Why:
    workflow = case.workflow
    status, created = workflow.status, workflow.meta.creation_timestamp
    if not status.phase:
        return Why("Waiting for a controller", since=created)
    if is_postponed(workflow):
        return Why("Queued behind the controller's parallelism limit", since=created)
    if workflow.spec.get("suspend") is True:
        return Why(_UNTIL_RESUMED)
    steps = [node for node in workflow.live_nodes if _has_a_pod_to_run(case, node)]
    return _pods(case, steps) or _lock(case) or _timer(workflow) or _between_steps(case)


def _has_a_pod_to_run(case: Case, node: Node) -> bool:
    if node.type != "Pod" or node.daemoned or node.awaited_lock:
        return False
    pod = case.step_pods.get(node.id)
    return pod is None or not pod.has_ended


def _pods(case: Case, steps: list[Node]) -> Why | None:
    pending = [node for node in steps if node.phase == "Pending"]
    if running := len(steps) - len(pending):
        is_exiting = all(".onExit" in node.name for node in steps)
        purpose = " for an exit handler" if is_exiting else " while it shuts down" if case.workflow.shutdown else ""
        return Why(f"{count(running, 'pod')} running{purpose}" + (f", {len(pending):,} pending" if pending else ""))
    if not pending:
        return None
    reason = next((f": {shortened(node.message, 120)}" for node in pending if node.message), "")
    return Why(f"{count(len(pending), 'pod')} waiting to start{reason}")


def _lock(case: Case) -> Why | None:
    return next((_waiting_for(case.workflow, lock, wait) for lock, wait in awaited_locks(case)), None)


def _waiting_for(workflow: Workflow, lock: Lock, wait: Wait) -> Why:
    opening = f"Waiting for {lock.label}"
    if not lock.holders:
        if lock.paused_front:
            return Why(f"{opening}, behind a suspended run", since=wait.since)
        if lock.is_leaked:
            return Why(f"{opening}, whose last holder has finished or is gone")
        return Why(opening, since=wait.since)
    holder, others = lock.holders[0], len(lock.holders) - 1
    rest = f" and {others:,} more" if others else ""
    if holder.key == (workflow.namespace, workflow.name):
        return Why(f"{opening}, held by another of its own steps{rest}", since=wait.since)
    text = f"{opening}, held by {holder.full_name}{rest}"
    # A holder that came later than this run cannot have held the lock for all of the wait.
    since = latest(wait.since, holder.started_at)
    if holder.namespace == workflow.namespace:
        return Why(text, since=since)
    discreet = f"{opening}, held by a run in another namespace{rest}"
    return Why(text, since=since, namespace=holder.namespace, discreet=discreet)


def _timer(workflow: Workflow) -> Why | None:
    for node in workflow.live_nodes:
        if node.is_backing_off:
            return _next_retry(workflow, node)
        if node.type == "Suspend":
            return _suspension(workflow, node)
    return None


def _next_retry(workflow: Workflow, retry: Node) -> Why:
    children = (workflow.nodes.get(key) for key in retry.children)
    attempts = [node for node in children if node and node.name.startswith(retry.name + "(")]
    own = mapping(template_of(workflow, retry), "retryStrategy")
    limit = str((own or mapping(workflow.effective_spec, "retryStrategy")).get("limit"))
    text = f"Retry {len(attempts)}" + (f" of {limit}" if limit.isdecimal() else "")
    backoff = "".join(number + unit for number, unit in _BACKOFF_PART.findall(retry.message))
    until = _after(latest(*(node.finished_at for node in attempts)), backoff)
    return Why(f"{text} starts", until=until) if until else Why(f"{text} starts after a backoff")


def _suspension(workflow: Workflow, node: Node) -> Why:
    template, step = template_of(workflow, node), shortened(node.label, 80)
    duration = str(mapping(template, "suspend").get("duration") or "")
    if not duration:
        return Why(_UNTIL_RESUMED if template else f'Suspended at step "{step}"')
    until = _after(node.started_at, f"{duration}s" if duration.isdecimal() else duration)
    return Why(f'The pause at step "{step}" ends', until=until) if until else Why(f'Step "{step}" is a timed pause')


def _after(start: datetime | None, duration: str) -> datetime | None:
    try:
        return start + parse_duration(duration) if start else None
    except (ValueError, OverflowError):
        return None


def _between_steps(case: Case) -> Why:
    workflow = case.workflow
    if calls := sum(node.type in ("HTTP", "Plugin") for node in workflow.live_nodes):
        return Why(f"{count(calls, 'HTTP or plugin step')} waiting for an answer")
    if not workflow.nodes_known:
        pods = case.running_pods
        return Why(f"{count(len(pods), 'pod')} running" if pods else "Its steps are in Argo's database, out of sight")
    if workflow.status.phase == "Pending":
        return Why(shortened(workflow.status.message) or "Waiting for Argo to start it")
    if any(key not in workflow.nodes or not workflow.nodes[key].daemoned for key in workflow.unreported):
        return Why("Waiting for a step to report its outputs")
    return Why("Waiting for Argo to shut it down" if workflow.shutdown else "Waiting for Argo to take the next step")
