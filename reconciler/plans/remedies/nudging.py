"""Making the controller look at a run again, which any change to the object does."""

from reconciler.argo import Case, Kind, Workflow
from reconciler.plans import Goal, Plan, merge, progress_mark

_NUDGED = "refloat/nudged-at-version"


class Progresses(Goal, frozen=True):
    phase_before: str
    progress_before: str

    @classmethod
    def beyond(cls, workflow: Workflow) -> "Progresses":
        return cls(workflow.status.phase, progress_mark(workflow))

    def describe(self) -> str:
        return "Argo moves the run on"

    def holds_for(self, case: Case) -> bool:
        return self.beyond(case.workflow) != self


def nudge(case: Case) -> Plan:
    patch = {"metadata": {"annotations": {_NUDGED: case.workflow.meta.resource_version}}}
    return Plan(
        "nudge",
        "Make Argo look at it again",
        effects=("The controller does what it would at its next resync. If it is down, nothing happens.",),
        writes=(merge("Change an annotation", Kind.WORKFLOW, case.workflow.meta, patch),),
        goal=Progresses.beyond(case.workflow),
    )
