"""The first step of a failed run that really failed."""

import re
from collections.abc import Iterable, Iterator

from reconciler.argo import (
    BAD,
    Node,
    Pod,
    Workflow,
    call_name,
    call_of,
    calls_of,
    has_next_attempt,
    mapping,
    retry_of,
    text,
)
from reconciler.rules.why.sentences import Why
from reconciler.utils import quoted, shortened

ON_REQUEST = "on request"  # a page that knows who asked puts their name in its place
_SIGNALLED = re.compile(r"\bError \(exit code (?:143|137)\)|^pod deleted$")
_AWAITED_FAILURE = re.compile(r"(?<![\w-])([\w-]++)\.(?:Failed|Errored)")
_PASSED_ON = re.compile(r"child '|No more retries left|Max duration limit exceeded|retryStrategy\.expression")


def first_failure(workflow: Workflow) -> Node | None:
    """None when the run failed as a whole, or only because it was shut down."""
    failed = sorted(filter(_has_failed_itself, workflow.nodes.values()), key=_ending_order)
    excuses = _Excuses(workflow)
    node = next((failed_node for failed_node in failed if not excuses.cover(failed_node)), None)
    return None if node and workflow.shutdown and workflow.status.message and _was_shut_down(workflow, node) else node


def why_failed(workflow: Workflow, pods: Iterable[Pod]) -> Why:
    if (node := first_failure(workflow)) is None:
        if workflow.shutdown and "with strategy" in workflow.status.message:
            return _why_stopped(workflow)
        return Why(shortened(workflow.status.message) or "It failed, and Argo gave no reason")
    step = retry_of(workflow, node) or node
    subject = "It" if step.id == workflow.name else f'Step "{shortened(step.label, 80)}"'
    if step.type == "StepGroup":  # its label is only a number
        subject = "A row of steps"
    reason = shortened(node.message)
    if reason == "pod deleted":
        reason = next(
            (f"pod evicted ({pod.disruption})" for pod in pods if pod.node_id == node.id and pod.disruption), reason
        )
    return Why(f"{subject} failed: {reason}" if reason else f"{subject} failed")


def _has_failed_itself(node: Node) -> bool:
    """A group counts only with an error of its own, and a container set speaks through its pod."""
    if node.phase not in BAD or node.type == "Container":
        return False
    return not node.is_group or bool(node.message and not _PASSED_ON.match(node.message))


def _ending_order(node: Node) -> tuple[float, bool, bool, str]:
    """Times are in whole seconds, so a step often ties with what its failure brought down."""
    time = node.finished_at or node.started_at
    return time.timestamp() if time else float("inf"), node.is_group, ".onExit" in node.name, node.name


def _was_shut_down(workflow: Workflow, node: Node) -> bool:
    """Once its pod has ended, Argo words a step that it signalled like any other that failed."""
    is_signalled = "with strategy" in workflow.status.message and bool(_SIGNALLED.search(node.message))
    return "with strategy" in node.message or is_signalled


def _why_stopped(workflow: Workflow) -> Why:
    steps = (node for node in workflow.nodes.values() if node.type in ("Pod", "Suspend") and node.phase in BAD)
    cut_short = quoted(node.label for node in steps if _was_shut_down(workflow, node))
    verb = "Terminated" if workflow.shutdown == "Terminate" else "Stopped"
    return Why(f"{verb} {ON_REQUEST}" + (f", which cut {cut_short} short" if cut_short else ""))


class _Excuses:
    """Which failures the run was written to get past. Each node is judged once, however deep the nesting."""

    def __init__(self, workflow: Workflow) -> None:
        self.workflow = workflow
        self.known: dict[str, bool] = {}
        self.awaited: dict[str, frozenset[str]] = {}

    def cover(self, node: Node) -> bool:
        climbed = []
        is_excused = False
        for edge in self._upwards(node):
            climbed.append(edge.id)
            is_excused = self.known[edge.id] if edge.id in self.known else self._is_excused(edge)
            if is_excused or edge.id in self.known:
                break
        self.known |= dict.fromkeys(climbed, is_excused)
        return is_excused

    def _upwards(self, node: Node | None) -> Iterator[Node]:
        while node:
            yield node
            node = self.workflow.boundary_of(node)

    def _is_excused(self, node: Node) -> bool:
        if node.phase == "Succeeded" or has_next_attempt(self.workflow, node):
            return True
        tolerated = mapping(call_of(self.workflow, node), "continueOn")
        return tolerated.get("error" if node.phase == "Error" else "failed") is True or self._is_awaited(node)

    def _is_awaited(self, node: Node) -> bool:
        """Whether a task that depends on its failure has dealt with it."""
        dag = self.workflow.boundary_of(node)
        if dag is None or dag.type != "DAG":
            return False
        if dag.id not in self.awaited:
            self.awaited[dag.id] = frozenset(
                failure
                for name, task in calls_of(self.workflow, dag).by_name.items()
                if (handler := self.workflow.nodes_by_name.get(f"{dag.name}.{name}")) and handler.phase == "Succeeded"
                for failure in _AWAITED_FAILURE.findall(text(task.get("depends")))
            )
        return call_name(node) in self.awaited[dag.id]
