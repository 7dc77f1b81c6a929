from datetime import datetime, timedelta

from reconciler.argo import Case
from reconciler.plans import advice
from reconciler.plans.remedies import pods
from reconciler.rules import Finding, rule
from reconciler.rules.facts import kubectl, may_be_a_transfer
from reconciler.rules.waits import On, finding_of, overdue, pods_of, steps_of

_LOST = "The step's outputs are lost, with any upload that is still under way, and its finished work counts as failed."


@rule(
    "A step's outputs are never saved",
    grace=timedelta(minutes=30),
    rank=34,
    remedies=("read-wait-log", "force-delete-pod"),
)
def wait_container_hung(case: Case, now: datetime) -> Finding | None:
    """A step's work ended long ago, but Argo's `wait` container, which saves its outputs, has not.

    ## Why it happens

    The `wait` container uploads artifacts and logs, and then reports. It can hang on a store or an API server that
    does not answer.

    ## How Refloat knows

    The step's own containers have ended, and `wait` still runs. A very large upload looks the same, so the finding is
    only ever likely, and a step with output artifacts is given two hours first.

    ## What to do

    - **Read its log** (`read-wait-log`) to tell an upload from a hang. If the store is down, fix that.
    - **Give up the step, and force-delete the pod** (`force-delete-pod`). Its task result is closed first, the step
      ends as Error without its outputs, and its retry strategy applies.

    ## What does not help

    Deleting the pod by hand leaves its task result open: Argo then either waits for ever, or runs the step again.
    """
    if not (waits := overdue(case, now, On.OUTPUTS)):
        return None
    hung = pods_of(waits)
    logs = kubectl(case, "logs", hung[0].meta.name, "-c", waits[0].reason)
    return finding_of(
        waits,
        "The wait container does not end",
        f"Step {steps_of(waits)} has done its work, but saving its outputs does not end.",
        advice("read-wait-log", "Read the wait container's log", f"See whether it is still uploading: {logs}"),
        pods.force_delete(case, hung, _LOST, waits[0].since, now),
        doubts=(may_be_a_transfer("upload", logs),),
    )
