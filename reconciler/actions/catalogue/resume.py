from dataclasses import replace
from datetime import datetime

from reconciler import Role
from reconciler.actions.definition import UNREADABLE, BaseParams, Definition
from reconciler.argo import Workflow
from reconciler.plans import Plan
from reconciler.plans.remedies import suspension
from reconciler.rules import Diagnosis


class Action(Definition):
    """Let a suspended workflow go on. Every step that waits for approval is approved, with its default outputs."""

    summary = "let a suspended workflow go on, and approve its waiting steps"
    role = Role.OPERATOR
    order = 20

    def why_not(self, workflow: Workflow) -> str:
        return UNREADABLE if workflow.problem else suspension.why_no_resume(workflow)

    def plan(self, diagnosis: Diagnosis, params: BaseParams, now: datetime) -> Plan:
        cautions = tuple(f"This run is stuck. {finding.summary}" for finding in diagnosis.stuck)
        return replace(suspension.resume(diagnosis.case, now), cautions=cautions)
