"""A remedy of a finding, run as an action."""

from datetime import datetime

from reconciler.actions.definition import BaseParams, Definition, NotOfferedError, NotStuckError, Offer
from reconciler.argo import Workflow
from reconciler.plans.remedies import pods
from reconciler.rules import Diagnosis
from reconciler.utils import listed

REPAIR = "repair"  # stands for the recommended remedy, whatever its name
_OUTCOMES = {pods.DELETE_LEFTOVERS: "The pod's containers have stopped.", pods.RELEASE: "The pod is released."}


class Remedy(Definition):
    """Preview a remedy for a stuck workflow, or for many, run it, and wait to see it work.

    A run that has left the cluster is repaired in the archive.
    """

    reaches_archive = True

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.has_follow_ups = name != "release"  # its preview says that the rest stays as it is

    def outcome(self, workflow: Workflow) -> str:
        return _OUTCOMES.get(self.name) or super().outcome(workflow)

    def offer(self, diagnosis: Diagnosis, params: BaseParams, now: datetime) -> Offer:
        workflow = diagnosis.case.workflow
        offers = [Offer(plan, finding) for finding in diagnosis.stuck for plan in finding.remedies]
        if chosen := next((offer for offer in offers if self.name in (REPAIR, offer.plan.name)), None):
            return chosen
        # Whoever has just stopped a run need not wait for the grace period to kill what runs on.
        if self.name == pods.DELETE_LEFTOVERS and diagnosis.case.leftover_pods:
            return Offer(pods.delete_leftovers(diagnosis.case, diagnosis.case.leftover_pods))
        if offers:
            names = listed((offer.plan.name for offer in offers), most=10)
            raise NotOfferedError(f"{workflow.full_name} has no remedy named {self.name!r}; it has {names}.")
        if workflow.problem:
            raise NotOfferedError(f"{workflow.full_name} cannot be read ({workflow.problem}); look at it with kubectl.")
        if workflow.is_archived:
            raise NotStuckError(f"{workflow.full_name} has left the cluster, and its archived copy needs no repair.")
        if diagnosis.pending:
            raise NotStuckError(
                f"{workflow.full_name} looks stuck, but is within its grace period and may still recover; "
                "wait, or pass --grace 0s."
            )
        if diagnosis.unknowns:
            raise NotOfferedError(f"Cannot tell whether {workflow.full_name} is stuck. {diagnosis.unknowns[0]}")
        raise NotStuckError(f"{workflow.full_name} is not stuck, so there is nothing to repair.")
