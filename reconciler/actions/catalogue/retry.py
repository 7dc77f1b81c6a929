from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any

from reconciler import Role
from reconciler.actions.changing import OF_STEP, RerunParams, rerun_inputs, with_given
from reconciler.actions.definition import Definition, Input, param
from reconciler.argo import Pod, Workflow, templates_used_by
from reconciler.plans import Plan
from reconciler.plans.changes.rerun import Changes
from reconciler.plans.reruns import retrying
from reconciler.rules import Diagnosis


class Action(Definition):
    """Run a failed workflow again from where it failed, or from a step, as it was or with changes.

    Finished work is kept. One that has left the cluster is created again.
    """

    class Params(RerunParams, frozen=True):
        step: Annotated[
            str, param("also run this step again, and all that follows it: its name or node ID", "--from")
        ] = ""
        of_step: Annotated[str, OF_STEP] = ""
        latest_template: Annotated[bool, param("take the template as it is now", "--latest-template")] = False

    summary = "run a workflow again from where it failed, with changes if need be"
    role = Role.OPERATOR
    order = 50
    reaches_archive = True
    survives_lost_answers = True
    folded_title = "Change something first"
    success = "Argo has taken the run up again."

    def why_not(self, workflow: Workflow) -> str:
        return retrying.why_no_retry(workflow)

    def check(self, diagnosis: Diagnosis, params: Params) -> None:
        """Leave it to `plan`, since a run that succeeded can be retried from a step."""

    def reads_templates(self, params: Params) -> bool:
        return True

    def inputs(self, workflow: Workflow, pods: Mapping[str, Pod], given: Mapping[str, Any]) -> list[Input]:
        latest = [Input("latest_template", "Take the template as it is now", kind="switch")]
        start = Input("step", "Also run again from this step", hint="Its name or node ID")
        return [*rerun_inputs(workflow, pods, given), *(latest if templates_used_by(workflow) else ()), start]

    def plan(self, diagnosis: Diagnosis, params: Params, now: datetime) -> Plan:
        changes = Changes(params.parameters, params.step_change, params.of_step, params.latest_template)
        plan = retrying.retry(diagnosis.case, params.step, now, changes)
        return replace(plan, params=with_given(plan.params, params))
