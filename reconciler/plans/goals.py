"""What must be seen in the cluster before a plan counts as having worked.

Goals are stored with their Action, so that another process can check one after a crash.
"""

import hashlib
from collections.abc import Iterable
from typing import ClassVar

import msgspec

from reconciler.argo import READY, Case, Json, Kind, Pod, Workflow, host_of, keys
from reconciler.plans.commands import refloat
from reconciler.utils import listed

SOURCE = "refloat/made-from"  # an annotation: the UID of the run that this one repeats


class Goal(msgspec.Struct, frozen=True, tag=True):
    resumes_the_run: ClassVar[bool] = False  # so Argo is given time before the run is judged to stand still

    def describe(self) -> str:
        raise NotImplementedError

    def holds_for(self, case: Case) -> bool:
        raise NotImplementedError

    def shortfall(self, case: Case) -> str:
        """What is seen to stand in the way, when that is not the controller."""
        return ""

    def is_met(self, case: Case | None) -> bool:
        """`case` is None once the workflow is gone, which a TTL can bring about a moment after it finishes."""
        return case is None or case.workflow.is_gone or (not case.workflow.problem and self.holds_for(case))


class Completes(Goal, frozen=True):
    def describe(self) -> str:
        return "the workflow finishes"

    def holds_for(self, case: Case) -> bool:
        return _is_finished(case.workflow)


class ShutsDown(Goal, frozen=True):
    """Argo records a step as ended when it sends the signal, so only the containers show that it has."""

    def describe(self) -> str:
        return "the workflow finishes and its containers stop, or only its exit handlers are left"

    def holds_for(self, case: Case) -> bool:
        workflow = case.workflow
        if _still_at_work(case) or _has_unseen_pods(case):
            return False
        if _is_finished(workflow):
            return True
        names = [workflow.nodes[pod.node_id].name for pod in case.running_pods if pod.node_id in workflow.nodes]
        return workflow.shutdown == "Stop" and bool(names) and all(".onExit" in name for name in names)

    def shortfall(self, case: Case) -> str:
        if _has_unseen_pods(case):
            return "Its pods could not be listed, so its containers may still run."
        pods = _still_at_work(case)
        if lost := on_lost_nodes(case, pods):
            return lost
        if not (leftovers := [pod for pod in pods if pod in case.leftover_pods]):
            return ""
        containers = listed(
            f"{container.name} in pod {pod.meta.name}" for pod in leftovers for container in pod.at_work
        )
        command = refloat("repair", case.workflow.full_name, "--remedy", "delete-pod")
        return f"Argo has recorded the step as ended, but {containers} still runs. {command} kills it."


class MovesOn(Goal, frozen=True):
    reports: tuple[str, ...]
    progress_before: str

    @classmethod
    def past(cls, workflow: Workflow, reports: list[str]) -> "MovesOn":
        return cls(tuple(reports), progress_mark(workflow))

    def describe(self) -> str:
        return "Argo takes the step as ended and moves on"

    def holds_for(self, case: Case) -> bool:
        workflow = case.workflow
        if _is_finished(workflow):
            return True
        nodes = [workflow.nodes[key] for key in self.reports if key in workflow.nodes]
        closed = workflow.unreported.isdisjoint(self.reports) and not any(node.is_live for node in nodes)
        return closed and (progress_mark(workflow) != self.progress_before or not workflow.nodes_known)


class NodesClose(Goal, frozen=True):
    nodes: tuple[str, ...]
    is_archived_again: bool = False

    def describe(self) -> str:
        return "those nodes stay closed" + (", and Argo archives the run again" if self.is_archived_again else "")

    def holds_for(self, case: Case) -> bool:
        if self.is_archived_again and case.workflow.meta.labels.get(keys.ARCHIVING) == "Pending":
            return False
        return case.workflow.nodes_known and {node.id for node in case.workflow.live_nodes}.isdisjoint(self.nodes)


class FinalizerGoes(Goal, frozen=True):
    finalizer: str

    def describe(self) -> str:
        return "the finalizer is gone"

    def is_met(self, case: Case | None) -> bool:
        return case is None or self.finalizer not in case.workflow.meta.finalizers


class CollectionStarts(Goal, frozen=True):
    earlier_pods: tuple[str, ...]  # UIDs

    def describe(self) -> str:
        return "Argo starts a new collection pod, or lets the workflow go"

    def holds_for(self, case: Case) -> bool:
        is_released = keys.GC_FINALIZER not in case.workflow.meta.finalizers
        return is_released or any(pod.meta.uid not in self.earlier_pods for pod in case.gc_pods)


class CollectionIsRead(Goal, frozen=True):
    pods: tuple[str, ...]

    def describe(self) -> str:
        return "Argo reads the collection's results"

    def holds_for(self, case: Case) -> bool:
        return all(case.workflow.status.gc.pods_recouped.get(name) for name in self.pods)


class Pauses(Goal, frozen=True):
    """The controller leaves no trace of having seen a suspension."""

    def describe(self) -> str:
        return "the run is marked as suspended"

    def holds_for(self, case: Case) -> bool:
        return case.workflow.spec.get("suspend") is True


class Resumes(Goal, frozen=True):
    resumes_the_run: ClassVar[bool] = True
    approved: tuple[str, ...]
    progress_before: str  # of the other nodes, which only the controller changes

    @classmethod
    def past(cls, workflow: Workflow, approved: list[str]) -> "Resumes":
        return cls(tuple(approved), progress_mark(workflow, frozenset(approved)))

    def describe(self) -> str:
        return "the run goes on"

    def holds_for(self, case: Case) -> bool:
        workflow = case.workflow
        approved = frozenset(self.approved)
        if _is_finished(workflow):
            return True
        if workflow.spec.get("suspend") is True or any(node.id in approved for node in workflow.live_nodes):
            return False
        # While a step works or waits, the controller has nothing to show.
        return case.is_at_work or not workflow.nodes_known or progress_mark(workflow, approved) != self.progress_before


class Goes(Goal, frozen=True):
    def describe(self) -> str:
        return "the workflow is gone, or marked for deletion"

    def is_met(self, case: Case | None) -> bool:
        return case is None or case.workflow.is_gone or case.workflow.is_deleting


class RunsAgain(Goal, frozen=True):
    times_before: str

    @classmethod
    def of(cls, workflow: Workflow) -> "RunsAgain":
        return cls(f"{workflow.status.started_at} {workflow.status.finished_at}")

    def describe(self) -> str:
        return "Argo takes the run up again"

    def is_met(self, case: Case | None) -> bool:
        """A retry leaves the phase empty, so only the controller can have set one."""
        return case is not None and bool(case.workflow.status.phase) and self.of(case.workflow) != self


class Starts(Goal, frozen=True):
    """It is seen on the run that the plan creates."""

    name: str
    source: str  # the UID of the old run
    uid: str = ""  # of the new one, once it has been seen

    def describe(self) -> str:
        return "Argo starts the new run"

    def is_about(self, workflow: Workflow) -> bool:
        return workflow.meta.annotations.get(SOURCE) == self.source and self.uid in ("", workflow.meta.uid)

    def is_met(self, case: Case | None) -> bool:
        return case is not None and self.is_about(case.workflow) and bool(case.workflow.status.phase)


def stored_goal(record: Json) -> Goal:
    """Every subclass that has been imported can be read back, so a plan may keep its goal beside it."""
    shapes = [Goal]
    for shape in shapes:
        shapes += shape.__subclasses__()
    return msgspec.convert(record, {shape.__name__: shape for shape in shapes}[record["type"]])


def on_lost_nodes(case: Case, pods: Iterable[Pod]) -> str:
    for pod in pods:
        if (host := host_of(case.fleet, pod.host)) and host.state != READY:
            return f"Pod {pod.meta.name} is on node {pod.host}, which {host.state}, so nothing there can stop it."
    return ""


def _still_at_work(case: Case) -> list[Pod]:
    """Without the exit handlers that Stop lets run."""
    spared = {node.id for node in case.workflow.live_nodes if case.workflow.shutdown == "Stop" and node.is_clean_up}
    return [pod for key, pod in case.step_pods.items() if key not in spared and not pod.has_ended and pod.at_work]


def _has_unseen_pods(case: Case) -> bool:
    return not case.knows(Kind.POD) and any(node.type == "Pod" for node in case.workflow.nodes.values())


def _is_finished(workflow: Workflow) -> bool:
    return workflow.is_completed and workflow.is_terminal and workflow.status.finished_at is not None


def progress_mark(workflow: Workflow, without: frozenset[str] = frozenset()) -> str:
    nodes = (node for node in workflow.nodes.values() if node.id not in without)
    states = sorted((node.id, node.phase, node.message, str(node.finished_at)) for node in nodes)
    return hashlib.sha256(repr(states).encode()).hexdigest()[:16]
