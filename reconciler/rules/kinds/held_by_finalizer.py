from dataclasses import replace
from datetime import datetime, timedelta

from reconciler.argo import Case
from reconciler.plans.remedies import finalizers
from reconciler.rules import Finding, rule
from reconciler.rules.waits import On, finding_of, overdue

_DEPENDENTS = "foregroundDeletion"


@rule("Delete held by a finalizer", grace=timedelta(minutes=10), rank=51, remedies=("drop-finalizer",))
def held_by_finalizer(case: Case, now: datetime) -> Finding | None:
    """The workflow was deleted, but a finalizer that is not Argo's still holds it.

    ## Why it happens

    Another tool put the finalizer there, to clean something up first, and has been removed or keeps failing. The
    finalizer `foregroundDeletion` is Kubernetes' own, and waits for the workflow's pods and volume claims to go.

    ## How Refloat knows

    The workflow has had a deletion time and such a finalizer for minutes, and none of its steps is running.

    ## What to do

    - **Remove the finalizer** (`drop-finalizer`), which skips the clean-up that it stands for. If its tool still runs,
      look at that tool's log first.

    ## What does not help

    Deleting again, with any grace period.
    """
    if not (waits := overdue(case, now, On.FINALIZER)):
        return None
    name = waits[0].reason
    return finding_of(
        waits,
        f"Finalizer {name}",
        f"The workflow was deleted, but the finalizer {name} still holds it.",
        # Under a name of its own, since `remove-finalizer` applies to any run.
        replace(finalizers.remove_finalizer(case, name), name="drop-finalizer", title="Remove the finalizer"),
        also=["That one waits for the pods and volume claims that the workflow owns."] if name == _DEPENDENTS else [],
    )
