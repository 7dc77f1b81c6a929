from dataclasses import replace
from datetime import datetime

from reconciler import Role
from reconciler.actions.definition import BaseParams, Definition
from reconciler.argo import Workflow
from reconciler.plans import Plan
from reconciler.plans.remedies import pods, shutdown
from reconciler.rules import Diagnosis


class Action(Definition):
    """End a workflow early. Its exit handlers still run."""

    summary = "end a workflow, and let its exit handlers run"
    role = Role.OPERATOR
    order = 30
    has_follow_ups = True
    shut_down = staticmethod(shutdown.stop)

    def why_not(self, workflow: Workflow) -> str:
        return shutdown.why_no_shutdown(workflow, self.name)

    def check(self, diagnosis: Diagnosis, params: BaseParams) -> None:
        if reason := self.why_not(diagnosis.case.workflow):
            names = [plan.name for finding in diagnosis.stuck for plan in finding.remedies]
            names += [pods.DELETE_LEFTOVERS] if diagnosis.case.leftover_pods else []
            raise self.refusal(diagnosis.case.workflow, f"{reason} Its remedy is {names[0]}." if names else reason)

    def plan(self, diagnosis: Diagnosis, params: BaseParams, now: datetime) -> Plan:
        plan = self.shut_down(diagnosis.case)
        blocking = [finding for finding in diagnosis.matches if finding.blocks_shutdown]
        cautions = [f"{plan.title} will not end this run. {finding.summary}" for finding in blocking]
        remedies = tuple(remedy for finding in diagnosis.stuck for remedy in finding.remedies)
        return replace(plan, cautions=tuple(cautions), instead=remedies if cautions or plan.needs_admin else ())
