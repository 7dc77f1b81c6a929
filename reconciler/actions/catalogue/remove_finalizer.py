from dataclasses import replace
from datetime import datetime
from typing import Annotated

from reconciler.actions.definition import BaseParams, Definition, NotOfferedError, param
from reconciler.argo import Workflow
from reconciler.plans import Plan
from reconciler.plans.remedies import finalizers
from reconciler.rules import Diagnosis


class Action(Definition):
    """Remove one named finalizer from a workflow, skipping the clean-up that it stands for."""

    class Params(BaseParams, frozen=True):
        finalizer: Annotated[str, param("the finalizer; needed when the workflow has several")] = ""

    summary = "force one finalizer off a workflow"
    order = 70
    success = "The finalizer is gone."

    def why_not(self, workflow: Workflow) -> str:
        return "" if workflow.meta.finalizers else "It has no finalizer."

    def suggestions(self, workflow: Workflow) -> list[str]:
        return list(workflow.meta.finalizers)

    def plan(self, diagnosis: Diagnosis, params: Params, now: datetime) -> Plan:
        workflow = diagnosis.case.workflow
        held = workflow.meta.finalizers
        finalizer = params.finalizer or (held[0] if len(held) == 1 else "")
        if finalizer not in held:
            problem = f"has no finalizer {finalizer!r}" if finalizer else "has several finalizers"
            raise NotOfferedError(f"{workflow.full_name} {problem}; name one of: {', '.join(held)}.")
        return replace(finalizers.remove_finalizer(diagnosis.case, finalizer), params={"finalizer": finalizer})
