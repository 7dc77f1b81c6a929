"""What approving and rejecting share."""

from collections.abc import Mapping
from typing import Any

from reconciler import Role
from reconciler.actions.definition import Definition, Input, param
from reconciler.argo import Pod, Workflow, waiting_steps
from reconciler.plans.steps import approving

WAITING_STEP = param("its name or node ID (default: the only one that waits)")


class DecisionDefinition(Definition):
    role = Role.OPERATOR
    is_in_bulk_bar = False

    def why_not(self, workflow: Workflow) -> str:
        return approving.why_no_decision(workflow)

    def inputs(self, workflow: Workflow, pods: Mapping[str, Pod], given: Mapping[str, Any]) -> list[Input]:
        waiting = waiting_steps(workflow)
        if given.get("step") or len(waiting) < 2:
            return [Input("step", "Step", kind="hidden")]
        return [
            Input(
                "step",
                "Step",
                choices=(("", "Choose one"), *((node.id, node.label) for node in waiting)),
                is_required=True,
            )
        ]
