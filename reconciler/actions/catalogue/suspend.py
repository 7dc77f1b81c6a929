from dataclasses import replace
from datetime import datetime

from reconciler import Role
from reconciler.actions.definition import UNREADABLE, BaseParams, Definition
from reconciler.argo import Workflow
from reconciler.plans import Plan
from reconciler.plans.remedies import suspension
from reconciler.rules import Diagnosis


class Action(Definition):
    """Keep a workflow from starting new steps. Pods that have started run to their end."""

    summary = "keep a workflow from starting new steps"
    role = Role.OPERATOR
    order = 10
    closes_incidents = False  # it can hide a finding, but fixes none

    def why_not(self, workflow: Workflow) -> str:
        return UNREADABLE if workflow.problem else suspension.why_no_suspend(workflow)

    def plan(self, diagnosis: Diagnosis, params: BaseParams, now: datetime) -> Plan:
        cautions = tuple(f"This run is stuck. {finding.summary}" for finding in diagnosis.stuck)
        return replace(suspension.suspend(diagnosis.case), cautions=cautions)
