"""Closing task results whose writer is dead, so that Argo's own controller carries on."""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime

from reconciler.argo import (
    Case,
    Json,
    Kind,
    Node,
    OpenReport,
    Workflow,
    is_daemon,
    keys,
    lost_tasks,
    missing_outputs,
    template_of,
)
from reconciler.plans import Completes, MovesOn, Plan, Write, advice, merge, nodes_patch, outlook, timestamp
from reconciler.plans.remedies import shutdown
from reconciler.plans.remedies.unblocking import MEMBER_DELETED, abandoned_members, links
from reconciler.utils import quoted

_SEEN_BY_THEN = 2.0  # seconds; were the label seen before the Stop, the run would wake


def mark_reported(case: Case, reports: list[OpenReport], since: datetime, now: datetime) -> Plan:
    workflow = case.workflow
    title = "Mark the step as reported" if len(reports) == 1 else f"Mark {len(reports):,} steps as reported"
    names = [report.key for report in reports]
    if not case.knows(Kind.TASK_RESULT) and any(report.result is None for report in reports):
        words = ["kubectl", "-n", workflow.namespace, "label", "--overwrite", Kind.TASK_RESULT.plural, *names]
        command = shlex.join([*words, f"{keys.REPORTED}=true"])
        return advice("mark-reported", title, f"Make sure that the step's pod has ended, then run `{command}`")
    nodes = [report.node for report in reports if report.node]
    only_the_end_is_left = workflow.nodes_known and not workflow.live_nodes and not outlook.can_start_pods(workflow)
    fixed, fixing = _next_obstacles(case, nodes, now)
    return Plan(
        "mark-reported",
        title,
        effects=(*fixing, *outlook.what_follows(case, nodes)),
        costs=(*_lost_outputs(case, reports), *_dead_daemons(case, nodes), *outlook.waking_risks(case, since, now)),
        writes=_writes(workflow, reports, fixed),
        goal=Completes() if only_the_end_is_left or workflow.is_terminal else MovesOn.past(workflow, names),
    )


def stop_and_settle(case: Case, reports: list[OpenReport]) -> Plan:
    stop = shutdown.stop(case)
    on_workflow = reported_in_status(case.workflow, [report.key for report in reports if report.result is None])
    patch = {"spec": {"shutdown": "Stop"}} | ({"status": on_workflow} if on_workflow else {})
    first = merge('Set spec.shutdown to "Stop"', Kind.WORKFLOW, case.workflow.meta, patch, pause=_SEEN_BY_THEN)
    return replace(
        stop,
        name="stop-and-settle",
        title="Stop the run, and mark the step as reported",
        costs=(*stop.costs, *_lost_outputs(case, reports)),
        writes=(first, *_on_results_and_pods(reports)),
    )


def reported_in_status(workflow: Workflow, report_keys: Iterable[str], also: dict[str, Json] | None = None) -> Json:
    """A status patch that closes these entries, in the map or on the nodes. `also` holds more fields, by node."""
    entries = {}
    nodes = dict(also or {})
    for key in report_keys:
        if workflow.status.reported.get(key) is False:
            entries[key] = True
        if key in workflow.nodes and not workflow.nodes[key].task_result_synced:
            nodes[key] = nodes.get(key, {}) | {"taskResultSynced": True}
    return ({"taskResultsCompletionStatus": entries} if entries else {}) | nodes_patch(workflow, nodes)


def _next_obstacles(case: Case, steps: list[Node], now: datetime) -> tuple[dict[str, Json], list[str]]:
    """What the controller would go on to wait for: the fields that fix it, by node, and the words for that."""
    if case.workflow.is_offloaded:
        return {}, []
    members = abandoned_members(case, steps)
    lost = lost_tasks(case.workflow, {node.id for node in case.workflow.live_nodes if node.type == "DAG"})
    changes = {node.id: MEMBER_DELETED | {"finishedAt": timestamp(now)} for node in members} | links(lost)
    words = [f"{quoted(node.label for node in members)} becomes Error."] if members else []
    if lost:
        words.append(f"Argo cannot find {quoted(link.task.label for link in lost)}, so that is linked into its DAG.")
    return changes, words


def _writes(workflow: Workflow, reports: list[OpenReport], fixed: dict[str, Json]) -> tuple[Write, ...]:
    # The controller rewrites the status from each task result, so the status is patched only where there is none.
    orphans = [report.key for report in reports if report.result is None]
    others = _on_results_and_pods(reports)
    if not orphans and not fixed:
        return others
    patch = {"status": reported_in_status(workflow, orphans, fixed)}
    description = f"Mark {quoted(orphans)} as reported in the status" if orphans else "Fix the nodes around it"
    # First, because each of the others makes the controller write the workflow, which would void this one's guard.
    return (merge(description, Kind.WORKFLOW, workflow.meta, patch), *others)


def _on_results_and_pods(reports: list[OpenReport]) -> tuple[Write, ...]:
    done = {keys.REPORTED: "true"}
    writes = []
    for report in reports:
        if report.pod and report.is_held_by_pod:
            patch = {"metadata": {"annotations": done}}
            writes.append(merge(f"Annotate it {keys.REPORTED}=true", Kind.POD, report.pod.meta, patch))
        if report.result:
            patch = {"metadata": {"labels": done}}
            writes.append(merge(f"Label it {keys.REPORTED}=true", Kind.TASK_RESULT, report.result.meta, patch))
    return tuple(writes)


def _lost_outputs(case: Case, reports: list[OpenReport]) -> Iterator[str]:
    for report in reports:
        if report.has_succeeded and report.node and (missing := missing_outputs(case, report.node)):
            cached = "memoize" in (template_of(case.workflow, report.node) or {})
            yield (
                f'Step "{report.step}" succeeded, but these outputs were never recorded: {", ".join(missing)}. '
                "A step that reads them gets the literal {{...}} or never starts"
                + (", and memoize caches the gap for later runs." if cached else ".")
            )


def _dead_daemons(case: Case, nodes: list[Node]) -> Iterator[str]:
    daemons = [node for node in nodes if node.is_live and is_daemon(case.workflow, node)]
    if daemons:
        names = quoted(node.label for node in daemons)
        yield f"Daemon {names} has died. Argo before 3.7 calls that a success, and starts later steps without it."
