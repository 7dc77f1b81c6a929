"""Which steps can no longer start, once some have failed for good."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from reconciler.argo.objects import BAD, Json, Node, Workflow, text
from reconciler.argo.spec import blocking, depends
from reconciler.argo.spec.retries import Retries
from reconciler.argo.spec.templates import Calls, call_name, calls_of, dependencies_of


def doomed_calls(workflow: Workflow, ended: Iterable[Node]) -> set[tuple[str, str]]:
    """Each as its boundary's ID and its name. `ended` are nodes as they are about to be. Only the certain count."""
    nodes = {**workflow.nodes, **{node.id: node for node in ended}}
    failures = [(node, node.phase) for node in nodes.values() if node.phase in BAD and node.type != "Container"]
    failed: dict[str, dict[str, str]] = defaultdict(dict)  # by boundary, the phase of each call that failed in it
    doomed: set[tuple[str, str]] = set()
    while failures:
        boundaries = _record(workflow, failures, failed)
        failures = []
        for boundary in boundaries:
            calls = calls_of(workflow, boundary)
            phases = failed[boundary.id]
            cut_off = set(_later_steps(calls, phases) if calls.rows else _dependants(calls, phases))
            doomed |= {(boundary.id, call) for call in cut_off}
            lost = {*phases, *cut_off}
            followers = (call for call, task in calls.by_name.items() if not lost.isdisjoint(dependencies_of(task)))
            if lost.issuperset(followers):  # nothing deals with the failure, so the boundary fails too
                failures.append((boundary, "Failed"))
    return doomed


def _record(workflow: Workflow, failures: list[tuple[Node, str]], failed: dict[str, dict[str, str]]) -> list[Node]:
    """Adds those that are final to `failed`, and returns the boundaries that have gained one."""
    boundaries: dict[str, Node] = {}
    for node, phase in failures:
        boundary = workflow.boundary_of(node)
        name = call_name(node)
        if not (boundary and boundary.is_live and name) or name in failed[boundary.id]:
            continue
        call = calls_of(workflow, boundary).by_name.get(name)
        if call is not None and not depends.continues_on(call, phase) and not _may_be_retried(workflow, node, phase):
            failed[boundary.id][name] = phase
            boundaries[boundary.id] = boundary
    return list(boundaries.values())


def _may_be_retried(workflow: Workflow, node: Node, phase: str) -> bool:
    if not (retry := blocking.retry_of(workflow, node)):
        return False
    retries = Retries.of(workflow, retry)
    is_last = bool(retries.attempts) and retries.attempts[-1].id == node.id
    return not is_last or (retry.is_live and retries.covers(phase) and not retries.is_used_up)


def _later_steps(calls: Calls, failed: Mapping[str, str]) -> Iterator[str]:
    has_passed = False
    for row in calls.rows.values():
        names = [text(call.get("name")) for call in row]
        yield from names if has_passed else ()
        has_passed |= any(name in failed for name in names)


def _dependants(calls: Calls, failed: Mapping[str, str]) -> Iterator[str]:
    tasks = calls.by_name
    phases = dict(failed)
    try:
        order = list(TopologicalSorter({name: dependencies_of(task) for name, task in tasks.items()}).static_order())
    except CycleError:
        return
    for name in order:
        if (
            name in tasks
            and name not in failed
            and any(depends.is_to_run(part, tasks, phases) is False for part in _conditions(tasks[name]))
        ):
            phases[name] = "Omitted"
            yield name


def _conditions(task: Json) -> list[Json]:
    """Parts of what a task waits for, each of which must hold."""
    expression = text(task.get("depends")) or " && ".join(dependencies_of(task))
    is_plain = "||" not in expression and "(" not in expression
    return [{"depends": part} for part in (expression.split("&&") if is_plain else [expression]) if part.strip()]
