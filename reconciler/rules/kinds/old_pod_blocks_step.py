from dataclasses import replace
from datetime import datetime, timedelta

from reconciler.argo import Case
from reconciler.plans.remedies import pods
from reconciler.rules import Finding, rule
from reconciler.rules.waits import On, finding_of, overdue, pods_of, steps_of


@rule("An old pod blocks a retried step", grace=timedelta(minutes=5), rank=38, remedies=("recreate-pod",))
def old_pod_blocks_step(case: Case, now: datetime) -> Finding | None:
    """After a retry, the pod of the earlier try still has the step's pod name, so no new pod can be created.

    ## Why it happens

    A retried step gets the same pod name as before, so the retry must delete the old pod. When it does not, the
    controller is told that the pod exists, and waits for it. It never sees that pod, which is labelled completed.

    ## How Refloat knows

    The step is Pending, and its pod is older than the step and labelled `completed=true`.

    ## What to do

    - **Delete the old pod** (`recreate-pod`). Argo then creates a new one, and the step runs again.

    ## What does not help

    A nudge, or restarting the controller.
    """
    if not (waits := overdue(case, now, On.OLD_POD)):
        return None
    old = pods_of(waits)
    recreate = pods.recreate(
        case, old, "The earlier try's logs are lost, and its work is done again.", waits[0].since, now
    )
    return finding_of(
        waits,
        "The earlier try's pod was not deleted",
        f"Step {steps_of(waits)} cannot get a pod, because that of its earlier try still has the name.",
        replace(recreate, title="Delete the old pod" if len(old) == 1 else "Delete the old pods"),
    )
