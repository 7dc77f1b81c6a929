from datetime import datetime
from typing import Annotated

from reconciler.actions.deciding import WAITING_STEP, DecisionDefinition
from reconciler.actions.definition import BaseParams
from reconciler.plans import Plan
from reconciler.plans.steps import approving
from reconciler.rules import Diagnosis


class Action(DecisionDefinition):
    """Reject one suspend step, which then fails. The audit log keeps who did, and why."""

    class Params(BaseParams, frozen=True):
        step: Annotated[str, WAITING_STEP] = ""

    summary = "reject one waiting step, which then fails"
    order = 22
    success = "The step is rejected."

    def plan(self, diagnosis: Diagnosis, params: Params, now: datetime) -> Plan:
        return approving.reject(diagnosis.case, approving.waiting_step(diagnosis.case.workflow, params.step), now)
