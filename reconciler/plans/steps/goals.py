"""What must be seen of a step before an action on it counts as having worked."""

import hashlib
from typing import ClassVar

from reconciler.argo import Case, Json, Kind, Node, Time, hold_of, template_of
from reconciler.plans import Goal
from reconciler.plans.goals import Resumes


def template_mark(template: Json | None) -> str:
    return hashlib.sha256(repr(template).encode()).hexdigest()[:16]


class HoldEnds(Goal, frozen=True):
    resumes_the_run: ClassVar[bool] = True

    def describe(self) -> str:
        return "Refloat's suspension is lifted"

    def holds_for(self, case: Case) -> bool:
        return hold_of(case.workflow) is None


class StepsStartAgain(Goal, frozen=True):
    resumes_the_run: ClassVar[bool] = True
    started_at: dict[str, Time | None]  # of each node, before
    pods: tuple[str, ...]  # the UIDs of the old ones
    old_template: str = ""  # its mark, when it must have changed
    container: str = ""  # one that must start in the new pod

    def describe(self) -> str:
        return "the old pod has gone, and " + ("the new one starts" if self.container else "Argo creates a new one")

    def holds_for(self, case: Case) -> bool:
        workflow = case.workflow
        if hold_of(workflow) or not case.knows(Kind.POD) or any(pod.meta.uid in self.pods for pod in case.pods):
            return False
        return all(key in workflow.nodes and self._has_started(case, workflow.nodes[key]) for key in self.started_at)

    def shortfall(self, case: Case) -> str:
        pods = (pod for key, pod in case.step_pods.items() if key in self.started_at and pod.meta.uid not in self.pods)
        waiting = (container for pod in pods for container in pod.containers if container.state == "waiting")
        return next(
            (
                f"The new pod's container {container.name} waits: {container.reason}."
                for container in waiting
                if container.reason
            ),
            "",
        )

    def _has_started(self, case: Case, node: Node) -> bool:
        workflow = case.workflow
        if (
            node.started_at == self.started_at[node.id]
            or template_mark(template_of(workflow, node)) == self.old_template
        ):
            return False
        if pod := case.step_pods.get(node.id):
            container = pod.container(self.container)
            return container is None or container.state != "waiting"
        # A step that has ended may have lost its new pod already. One that a person holds gets none yet.
        has_run = not node.is_live and node.outputs is not None
        return has_run or (node.phase == "Pending" and workflow.spec.get("suspend") is True)


class StepsEnd(Goal, frozen=True):
    resumes_the_run: ClassVar[bool] = True
    phase: str
    going_on: Resumes
    pods: tuple[str, ...] = ()  # the UIDs of those that must have gone

    def describe(self) -> str:
        return f"the step is {self.phase}, and the run goes on"

    def holds_for(self, case: Case) -> bool:
        workflow = case.workflow
        nodes = [workflow.nodes.get(key) for key in self.going_on.approved]
        if any(node is None or node.phase != self.phase for node in nodes):
            return False
        if hold_of(workflow) or any(pod.meta.uid in self.pods for pod in case.pods):
            return False
        return workflow.spec.get("suspend") is True or self.going_on.holds_for(case)
