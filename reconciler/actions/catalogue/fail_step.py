from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from reconciler.actions.definition import BaseParams
from reconciler.actions.on_steps import STEP, StepDefinition
from reconciler.argo import Case, Hold, Node
from reconciler.plans import Plan, Write
from reconciler.plans.steps import ending, stopping
from reconciler.rules import Diagnosis


class Action(StepDefinition):
    """Stop a step's pod, and record the step as failed, so that its retry strategy or the exit handler takes over."""

    class Params(BaseParams, frozen=True):
        step: Annotated[str, STEP] = ""

    order = 72
    success = "The step is Failed."

    def plan(self, diagnosis: Diagnosis, params: Params, now: datetime) -> Plan:
        return ending.fail(diagnosis.case, stopping.chosen_steps(diagnosis.case.workflow, params.step), now)

    def last_write(self, case: Case, hold: Hold, nodes: Sequence[Node], params: Params, now: datetime) -> Write:
        return ending.fail_write(case.workflow, hold, nodes, now)
