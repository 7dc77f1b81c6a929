from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any

from reconciler import Role
from reconciler.actions.definition import BaseParams, Input, param
from reconciler.actions.on_steps import StepDefinition
from reconciler.argo import Case, Hold, Node, Pod, Workflow, steps_named
from reconciler.plans import NoPlanError, Plan, Write
from reconciler.plans.changes.steps import StepChange
from reconciler.plans.steps import restarting, stopping
from reconciler.rules import Diagnosis


class Action(StepDefinition):
    """Give another image to the steps whose pods cannot pull theirs, and start them again. Finished work is kept."""

    class Params(BaseParams, frozen=True, omit_defaults=True):
        image: Annotated[str, param("the right image")]
        step: Annotated[str, param("only this step (default: all that wait for the same image)", "--step")] = ""
        container: Annotated[str, param("the container, where several of a pod wait", "--container")] = ""

    summary = "give the right image to steps that cannot pull theirs"
    role = Role.EDITOR
    order = 73
    success = "The step has the new image."

    def why_not(self, workflow: Workflow) -> str:
        is_waiting = any(node.phase == "Pending" for node in stopping.running_steps(workflow))
        return super().why_not(workflow) or ("" if is_waiting else "None of its steps waits for its pod to start.")

    def check(self, diagnosis: Diagnosis, params: Params) -> None:
        """Leave it to `plan`, which sees the pods."""

    def reads_templates(self, params: Params) -> bool:
        return True

    def plain_inputs(self) -> list[Input]:
        return super().plain_inputs()[:1]

    def inputs(self, workflow: Workflow, pods: Mapping[str, Pod], given: Mapping[str, Any]) -> list[Input]:
        waiting = restarting.bad_images(workflow, pods)
        return [Input("image", "The right image", waiting[0][1].image if waiting else "", is_required=True)]

    def plan(self, diagnosis: Diagnosis, params: Params, now: datetime) -> Plan:
        case = diagnosis.case
        waiting = restarting.bad_images(case.workflow, case.step_pods)
        nodes = [node for node, _ in waiting]
        named = steps_named(case.workflow, params.step, nodes) if params.step else nodes
        waiting = [
            (node, container)
            for node, container in waiting
            if node in named and params.container in ("", container.name)
        ]
        if not waiting:
            raise NoPlanError(stopping.why_no_step_stops(case.workflow) or "No such step waits for an image.")
        first = waiting[0][1]
        nodes = [node for node, container in waiting if (container.name, container.image) == (first.name, first.image)]
        plan = restarting.restart(case, nodes, now, StepChange(params.image, container=first.name), self.name)
        resolved = {"image": params.image} | plan.params | {"container": first.name}
        return replace(plan, title="Correct the image", params=resolved)

    def is_too_late(self, workflow: Workflow, pod: Pod, params: Params) -> bool:
        container = pod.container(params.container)
        return pod.has_ended or (container is not None and container.state != "waiting")

    def last_write(self, case: Case, hold: Hold, nodes: Sequence[Node], params: Params, now: datetime) -> Write:
        return restarting.last_write(case, hold, nodes, StepChange(params.image, container=params.container), now)
