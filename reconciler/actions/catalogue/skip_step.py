from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any

from reconciler.actions.definition import BaseParams, Input, Values, param
from reconciler.actions.on_steps import STEP, StepDefinition
from reconciler.argo import Case, Hold, Node, Pod, Workflow, steps_named
from reconciler.plans import Plan, Write
from reconciler.plans.steps import ending, stopping
from reconciler.rules import Diagnosis


class Action(StepDefinition):
    """Stop a step's pod, and have the run go on without it. Outputs that later steps read must be supplied."""

    class Params(BaseParams, frozen=True):
        step: Annotated[str, STEP] = ""
        outputs: Annotated[Values, param("the value of an output that a later step reads", "--output")] = {}

    order = 71
    success = "The step is skipped."

    def inputs(self, workflow: Workflow, pods: Mapping[str, Pod], given: Mapping[str, Any]) -> list[Input]:
        running = stopping.running_steps(workflow)
        nodes = steps_named(workflow, given["step"], running) if given.get("step") else running
        wanted = ending.outputs_to_supply(workflow, nodes[0]) if len(nodes) == 1 else {}
        outputs = [
            Input(
                f"outputs.{name}",
                f"Output {name}",
                default or "",
                ending.who_reads(workflow, nodes[0], name),
                is_required=default is None,
            )
            for name, default in wanted.items()
        ]
        return [*super().inputs(workflow, pods, given), *outputs]

    def plan(self, diagnosis: Diagnosis, params: Params, now: datetime) -> Plan:
        case = diagnosis.case
        return ending.skip(case, stopping.chosen_steps(case.workflow, params.step), params.outputs, now)

    def last_write(self, case: Case, hold: Hold, nodes: Sequence[Node], params: Params, now: datetime) -> Write:
        return ending.skip_write(case.workflow, hold, nodes[0], params.outputs, now)
