from datetime import datetime, timedelta

from reconciler.argo import Case, keys
from reconciler.plans.remedies import unblocking
from reconciler.rules import Finding, evidence, facts, rule
from reconciler.rules.waits import On, waits_of

_SYMPTOMS = (
    "never-picked-up",
    "container-death-unnoticed",
    "pod-vanished",
    "pod-outlives-workflow",
    "lock-free-not-granted",
    "parallelism-slot-leak",
)


@rule("Labelled completed while running", grace=timedelta(minutes=2), rank=12, remedies=("reopen",))
def completed_label_on_running(case: Case, now: datetime) -> Finding | None:
    """The run has not ended, but it is labelled `completed=true`, so the controller ignores it.

    ## Why it happens

    Before 3.5.6 the controller could write an old status over a run that it had just completed. A script that sets
    the label, or a new run made from the YAML of a finished one, has the same result on any version.

    ## How Refloat knows

    The label and the phase disagree. Argo writes both at once, so no healthy run passes through this state.

    ## What to do

    - **Hand it back to Argo** (`reopen`) sets the label to false, and the run goes on from where it was. That starts
      real work, so it needs confirmation. If the run was meant to end, use Force finish instead.

    ## What does not help

    Restarting the controller, Stop and Terminate. The controller looks at none of them while the label is there.
    """
    workflow = case.workflow
    if not workflow.is_completed or workflow.is_terminal or workflow.is_deleting:
        return None
    if any(wait.on is On.UNSEEN for wait in waits_of(case)):  # the label is all that is left of its status
        return None
    since = facts.since(case)
    return Finding(
        since=since,
        cause="Labelled completed too early",
        summary="The run has not ended, but it is labelled completed, so the controller ignores it.",
        evidence=evidence(
            f"Its phase is {workflow.status.phase or 'not set'}, and its label {keys.COMPLETED} is true.",
            "It has a finish time, so it had ended once." if workflow.status.finished_at else None,
        ),
        remedies=(unblocking.reopen(case, since, now),),
        explains=_SYMPTOMS,
        blocks_shutdown=True,
    )
