from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any

from reconciler import Role
from reconciler.actions.changing import OF_STEP, RerunParams, rerun_inputs
from reconciler.actions.definition import Definition, Input
from reconciler.argo import Pod, Workflow
from reconciler.plans import Plan
from reconciler.plans.changes.rerun import Changes
from reconciler.plans.reruns import resubmission
from reconciler.rules import Diagnosis


class Action(Definition):
    """Start a new run of a live or archived workflow, from the beginning and under a new name.

    It can have other parameters, or a step that is changed.
    """

    class Params(RerunParams, frozen=True):
        of_step: Annotated[str, OF_STEP] = ""

    summary = "start a new run of a live or archived workflow"
    role = Role.OPERATOR
    order = 60
    reaches_archive = True
    folded_title = "Change something first"

    def why_not(self, workflow: Workflow) -> str:
        return resubmission.why_no_resubmit(workflow)

    def reads_templates(self, params: Params) -> bool:
        return True

    def inputs(self, workflow: Workflow, pods: Mapping[str, Pod], given: Mapping[str, Any]) -> list[Input]:
        return list(rerun_inputs(workflow, pods, given))

    def plan(self, diagnosis: Diagnosis, params: Params, now: datetime) -> Plan:
        return resubmission.resubmit(
            diagnosis.case, now, Changes(params.parameters, params.step_change, params.of_step)
        )
