from datetime import datetime

from reconciler import Role
from reconciler.actions.definition import BaseParams, Definition
from reconciler.argo import Workflow
from reconciler.plans import Plan
from reconciler.plans.reruns import resubmission
from reconciler.rules import Diagnosis


class Action(Definition):
    """Start a new run of a live or archived workflow, from the beginning and under a new name."""

    summary = "start a new run of a live or archived workflow"
    role = Role.OPERATOR
    order = 60
    is_button = True
    reaches_archive = True

    def why_not(self, workflow: Workflow) -> str:
        return resubmission.why_no_resubmit(workflow)

    def plan(self, diagnosis: Diagnosis, params: BaseParams, now: datetime) -> Plan:
        return resubmission.resubmit(diagnosis.case, now)
