from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any

from reconciler.actions.deciding import WAITING_STEP, DecisionDefinition
from reconciler.actions.definition import BaseParams, Input, Values, param
from reconciler.argo import Pod, Workflow, questions_of, steps_named, waiting_steps
from reconciler.plans import Plan
from reconciler.plans.steps import approving
from reconciler.rules import Diagnosis


class Action(DecisionDefinition):
    """Approve one suspend step, with the values that it asks for. The audit log keeps who did, and why."""

    class Params(BaseParams, frozen=True):
        step: Annotated[str, WAITING_STEP] = ""
        values: Annotated[Values, param("a value that the step asks for", "-p,--parameter")] = {}

    summary = "approve one waiting step, with the values that it asks for"
    order = 21
    success = "The step is approved."

    def inputs(self, workflow: Workflow, pods: Mapping[str, Pod], given: Mapping[str, Any]) -> list[Input]:
        waiting = waiting_steps(workflow)
        nodes = steps_named(workflow, given["step"], waiting) if given.get("step") else waiting
        fields = super().inputs(workflow, pods, given)
        for question in questions_of(nodes[0]) if len(nodes) == 1 else ():
            choices = () if workflow.status.is_masked else tuple(zip(question.choices, question.choices, strict=True))
            is_required = question.default is None
            unchosen = (("", "Choose one"),) if choices and is_required else ()
            fields.append(
                Input(
                    f"values.{question.name}",
                    question.name,
                    question.default or "",
                    question.description,
                    unchosen + choices,
                    is_required=is_required,
                )
            )
        return fields

    def plan(self, diagnosis: Diagnosis, params: Params, now: datetime) -> Plan:
        case = diagnosis.case
        return approving.approve(case, approving.waiting_step(case.workflow, params.step), params.values, now)
