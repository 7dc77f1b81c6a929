"""Task results that are still open, and whether anything is left to close them."""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from weakref import WeakKeyDictionary

from reconciler.argo.case import Case
from reconciler.argo.objects import Kind, Node, Pod, TaskResult, keys, latest
from reconciler.argo.spec.pod_endings import outcome_of


class Writer(Enum):
    ALIVE = auto()
    DEAD = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class OpenReport:
    key: str  # a node ID; on 3.5.3 to 3.5.5 sometimes a pod name
    node: Node | None
    pod: Pod | None
    result: TaskResult | None
    writer: Writer
    outcome: str  # by its pod if that has ended, or else by its node

    @property
    def step(self) -> str:
        return self.node.label if self.node else self.key

    @property
    def has_succeeded(self) -> bool:
        return self.outcome == "Succeeded"

    @property
    def ended_at(self) -> datetime | None:
        # The later of the two, since Argo's own timers count from the node's.
        return latest(self.pod.ended_at if self.pod else None, self.node.finished_at if self.node else None)

    @property
    def is_held_by_pod(self) -> bool:
        """A 3.5 executor without rights on task results reports on its pod, which wins while the controller sees it."""
        meta = self.pod.meta if self.pod else None
        return bool(
            meta and meta.annotations.get(keys.REPORTED) == "false" and meta.labels.get(keys.COMPLETED) != "true"
        )


_OPEN: WeakKeyDictionary[Case, list[OpenReport]] = WeakKeyDictionary()


def open_reports(case: Case) -> list[OpenReport]:
    """Steps that have not reported. Several rules ask, so they are worked out once."""
    if not (case.task_results or case.workflow.unreported):
        return []
    if (reports := _OPEN.get(case)) is None:
        reports = _OPEN[case] = _open_reports(case)
    return list(reports)


def _open_reports(case: Case) -> list[OpenReport]:
    """The stored status can lag behind the label either way, so both are read."""
    results = case.task_results
    labelled_open = {key for key, result in results.items() if result.label == "false"}
    held_open = {key for key in case.workflow.unreported if key not in results or results[key].label != "true"}
    return reports_for(case, labelled_open | held_open)


def reports_for(case: Case, report_keys: set[str] | frozenset[str]) -> list[OpenReport]:
    pods_by_name = {pod.meta.name: pod for pod in case.pods} if report_keys else {}
    reports = []
    for key in sorted(report_keys):
        # A pod's name and its node's ID end in the same hash.
        node = case.workflow.nodes.get(key) or case.workflow.nodes.get(f"{case.workflow.name}-{key.rpartition('-')[2]}")
        pod = case.step_pods.get(node.id if node else key) or pods_by_name.get(key)
        outcome = outcome_of(case.workflow, node, pod) if pod else node.phase if node else ""
        reports.append(OpenReport(key, node, pod, case.task_results.get(key), _writer(case, node, pod), outcome))
    return reports


def _writer(case: Case, node: Node | None, pod: Pod | None) -> Writer:
    if pod:
        state = pod.writer.state if pod.writer else "waiting"
        # Argo itself waits for a `wait` that still runs in a Succeeded pod. In a Failed one that state is only stale.
        is_stale = pod.phase == "Failed" or (pod.has_ended and state != "running")
        return Writer.DEAD if state == "terminated" or is_stale else Writer.ALIVE
    if node and node.is_live:
        return Writer.ALIVE  # Argo may create its pod again
    return Writer.DEAD if case.knows(Kind.POD) and case.workflow.nodes_known else Writer.UNKNOWN
