"""What must be seen of pods before a plan counts as having worked."""

from reconciler.argo import Case, Kind, Pod, keys
from reconciler.plans.goals import Goal, on_lost_nodes
from reconciler.utils import listed


class PodsGo(Goal, frozen=True):
    pods: tuple[str, ...]  # UIDs
    nodes: tuple[str, ...]  # those that must end with their pods
    restarted: tuple[str, ...] = ()  # those that must end, or get a new pod

    def describe(self) -> str:
        return "the pod is gone, and Argo takes note"

    def holds_for(self, case: Case) -> bool:
        is_there = not {pod.meta.uid for pod in case.pods}.isdisjoint(self.pods)
        is_live = not {node.id for node in case.workflow.live_nodes}.isdisjoint(self.nodes)
        return case.knows(Kind.POD) and not is_there and not is_live and PodsReturn(self.restarted).holds_for(case)


class PodsAreDeleted(Goal, frozen=True):
    pods: tuple[str, ...]  # UIDs

    def describe(self) -> str:
        return "the pod's containers stop"

    def holds_for(self, case: Case) -> bool:
        return case.knows(Kind.POD) and not self._left(case)

    def shortfall(self, case: Case) -> str:
        if not (left := self._left(case)):
            return ""
        names = listed(pod.meta.name for pod in left)
        return on_lost_nodes(case, left) or f"Pod {names} is Terminating, and its kubelet has yet to stop it."

    def _left(self, case: Case) -> list[Pod]:
        return [pod for pod in case.pods if pod.meta.uid in self.pods and not pod.has_ended]


class PodsAreReleased(Goal, frozen=True):
    pods: tuple[str, ...]  # UIDs
    finalizers: tuple[str, ...] = (keys.STATUS_FINALIZER,)

    def describe(self) -> str:
        return "the pod's finalizer is gone"

    def is_met(self, case: Case | None) -> bool:
        """That the workflow is gone proves nothing here: it was gone before."""
        if case is None:
            return True
        held = {pod.meta.uid for pod in case.pods if not set(self.finalizers).isdisjoint(pod.meta.finalizers)}
        return case.knows(Kind.POD) and held.isdisjoint(self.pods)


class PodsReturn(Goal, frozen=True):
    nodes: tuple[str, ...]

    def describe(self) -> str:
        return "Argo creates the pod, or ends the step"

    def holds_for(self, case: Case) -> bool:
        return {node.id for node in case.workflow.live_nodes if node.id not in case.step_pods}.isdisjoint(self.nodes)


class PodsAreReplaced(Goal, frozen=True):
    pods: tuple[str, ...]  # UIDs
    nodes: tuple[str, ...]

    def describe(self) -> str:
        return "Argo creates a new pod"

    def holds_for(self, case: Case) -> bool:
        is_there = not {pod.meta.uid for pod in case.pods}.isdisjoint(self.pods)
        return not is_there and PodsReturn(self.nodes).holds_for(case)


class StepsAreRecorded(Goal, frozen=True):
    nodes: tuple[str, ...]

    def describe(self) -> str:
        return "the sidecar stops, and Argo records the step's result"

    def holds_for(self, case: Case) -> bool:
        has_stopped = all(pod.has_ended for key, pod in case.step_pods.items() if key in self.nodes)
        return has_stopped and {node.id for node in case.workflow.live_nodes}.isdisjoint(self.nodes)

    def shortfall(self, case: Case) -> str:
        return on_lost_nodes(case, (pod for key, pod in case.step_pods.items() if key in self.nodes))
