from datetime import datetime
from typing import Annotated

from reconciler import Role
from reconciler.actions.definition import BaseParams, Definition, param
from reconciler.argo import Workflow
from reconciler.plans import Plan
from reconciler.plans.reruns import retrying
from reconciler.rules import Diagnosis


class Action(Definition):
    """Run a failed workflow again from where it failed, or from a step.

    One that has left the cluster is created again.
    """

    class Params(BaseParams, frozen=True):
        step: Annotated[
            str, param("also run this step again, and all that follows it: its name or node ID", "--from")
        ] = ""

    summary = "run a live or archived workflow again from where it failed"
    role = Role.OPERATOR
    order = 50
    is_button = True
    reaches_archive = True
    success = "Argo has taken the run up again."

    def why_not(self, workflow: Workflow) -> str:
        return retrying.why_no_retry(workflow)

    def check(self, diagnosis: Diagnosis, params: Params) -> None:
        """Leave it to `plan`, since a run that succeeded can be retried from a step."""

    def plan(self, diagnosis: Diagnosis, params: Params, now: datetime) -> Plan:
        try:
            return retrying.retry(diagnosis.case, params.step, now)
        except retrying.NoRetryError as error:
            raise self.refusal(diagnosis.case.workflow, str(error)) from None
