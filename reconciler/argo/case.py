"""One workflow with all that is needed to judge it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from reconciler.argo.fleet.fleet import Fleet
from reconciler.argo.objects import GcTask, Kind, Node, Pod, TaskResult, Workflow, latest
from reconciler.argo.timing.timing import NO_TIMING, Timing

PARTS = (Kind.POD, Kind.TASK_RESULT, Kind.GC_TASK)


@dataclass(frozen=True, eq=False)
class Case:
    workflow: Workflow
    fleet: Fleet
    pods: tuple[Pod, ...] = ()
    task_results: Mapping[str, TaskResult] = field(default_factory=dict)
    gc_tasks: tuple[GcTask, ...] = ()
    unknown: frozenset[Kind] = frozenset()  # of these kinds, more may exist than were seen
    # These changes leave no time in any object, so only a process that saw them happen knows.
    resumed_at: datetime | None = None
    reported_at: datetime | None = None  # when a task result was last closed
    pod_deleted_at: datetime | None = None
    timing: Timing = NO_TIMING

    @cached_property
    def is_at_rest(self) -> bool:
        """It is over, with no pod left and no deletion under way."""
        return self.workflow.is_over and not self.pods and not self.workflow.is_deleting

    @property
    def witnessed_at(self) -> datetime | None:
        return latest(self.resumed_at, self.reported_at, self.pod_deleted_at)

    def knows(self, kind: Kind) -> bool:
        return kind not in self.unknown

    @cached_property
    def step_pods(self) -> Mapping[str, Pod]:
        """By node ID. Where a node has had two pods, the one that is alive."""
        by_liveness = sorted(self.pods, key=lambda pod: not pod.has_ended)
        return {pod.node_id: pod for pod in by_liveness if pod.node_id}

    @cached_property
    def gc_pods(self) -> tuple[Pod, ...]:
        return tuple(pod for pod in self.pods if pod.is_gc)

    @cached_property
    def agent(self) -> Pod | None:
        return next((pod for pod in self.pods if pod.is_agent), None)

    @cached_property
    def has_working_pod(self) -> bool:
        return any(pod.phase == "Running" for pod in self.running_pods)

    @cached_property
    def leftover_pods(self) -> tuple[Pod, ...]:
        """Those in which work goes on, although Argo has recorded their step as ended."""
        ended = (
            pod for key, pod in self.step_pods.items() if (node := self.workflow.nodes.get(key)) and not node.is_live
        )
        return tuple(pod for pod in ended if not pod.has_ended and pod.at_work)

    @cached_property
    def running_pods(self) -> tuple[Pod, ...]:
        """Pods of steps that have not ended. A daemon's pod never ends by itself, so it is not one."""
        nodes = self.workflow.nodes
        return tuple(
            pod
            for key, pod in self.step_pods.items()
            if not pod.has_ended and not (key in nodes and nodes[key].daemoned)
        )

    @cached_property
    def is_at_work(self) -> bool:
        """Whether anything runs, may run, or waits for a reason of its own."""
        waits = self.workflow.is_suspended or self.workflow.status.phase in ("", "Pending")
        is_active = self.running_pods or any(map(self._is_active, self.workflow.live_nodes))
        return waits or bool(is_active)

    @cached_property
    def busy_groups(self) -> frozenset[str]:
        """IDs of the Steps and DAG nodes inside which, at any depth, something runs or waits for its own reason."""
        busy = set()
        for node in self.workflow.live_nodes:
            group = self.workflow.boundary_of(node) if node.type == "Suspend" or self._is_active(node) else None
            while group and group.id not in busy:
                busy.add(group.id)
                group = self.workflow.boundary_of(group)
        return frozenset(busy)

    def _is_active(self, node: Node) -> bool:
        if node.type == "Pod" and not node.daemoned:
            pod = self.step_pods.get(node.id)
            return pod is None or not pod.has_ended
        return node.type in ("HTTP", "Plugin") or bool(node.awaited_lock) or node.is_backing_off

    @cached_property
    def last_step_at(self) -> datetime | None:
        """When a step last started or ended, by the nodes and by the pods, or the run was let go on."""
        unrecorded = (
            pod.meta.creation_timestamp for key, pod in self.step_pods.items() if key not in self.workflow.nodes
        )
        ends = (pod.ended_at for pod in self.step_pods.values())
        return latest(self.workflow.last_step_at, self.witnessed_at, *unrecorded, *ends)
