from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any

import msgspec

from reconciler.actions.changing import StepChangeParams, step_inputs, with_given
from reconciler.actions.definition import BaseParams, Input, Offer
from reconciler.actions.on_steps import STEP, StepDefinition
from reconciler.argo import Case, Hold, Node, Pod, Workflow, steps_named
from reconciler.plans import Plan, Write
from reconciler.plans.steps import restarting, stopping
from reconciler.rules import Diagnosis


class Action(StepDefinition):
    """Stop a step's pod, and start the step again from its beginning, with changes if need be. Other steps go on."""

    class Params(StepChangeParams, frozen=True):
        step: Annotated[str, STEP] = ""

    order = 70
    folded_title = "Change something first"
    success = "The old pod has gone."

    def reads_templates(self, params: Params) -> bool:
        return bool(params.step_change)

    def inputs(self, workflow: Workflow, pods: Mapping[str, Pod], given: Mapping[str, Any]) -> list[Input]:
        running = stopping.running_steps(workflow)
        nodes = steps_named(workflow, given["step"], running) if given.get("step") else running
        return [*super().inputs(workflow, pods, given), *step_inputs(workflow, pods, nodes, given)]

    def offer(self, diagnosis: Diagnosis, params: BaseParams, now: datetime) -> Offer:
        """With no step named, or the very ones that hang, it is the finding's remedy."""
        remedies = (
            Offer(plan, finding) for finding in diagnosis.stuck for plan in finding.remedies if plan.name == self.name
        )
        remedy = next((offer for offer in remedies if msgspec.to_builtins(params) in ({}, offer.plan.params)), None)
        return remedy or super().offer(diagnosis, params, now)

    def plan(self, diagnosis: Diagnosis, params: Params, now: datetime) -> Plan:
        case = diagnosis.case
        hung = [
            plan.params["step"] for finding in diagnosis.stuck for plan in finding.remedies if plan.name == self.name
        ]
        nodes = stopping.chosen_steps(case.workflow, params.step or next(iter(hung), ""))
        plan = restarting.restart(case, nodes, now, params.step_change)
        return replace(plan, params=with_given(plan.params, params))

    def last_write(self, case: Case, hold: Hold, nodes: Sequence[Node], params: Params, now: datetime) -> Write:
        return restarting.last_write(case, hold, nodes, params.step_change, now)
