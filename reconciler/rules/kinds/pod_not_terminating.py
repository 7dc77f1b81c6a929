from datetime import datetime, timedelta

from reconciler.argo import Case
from reconciler.plans.remedies import pods
from reconciler.rules import Finding, rule
from reconciler.rules.waits import On, finding_of, overdue, pods_of, steps_of

_MAY_SURVIVE = "A container that the kubelet cannot kill may run on, beside any retry of the step."


@rule("A deleted pod does not stop", grace=timedelta(minutes=10), rank=31, remedies=("force-delete-pod",))
def pod_not_terminating(case: Case, now: datetime) -> Finding | None:
    """A step's pod was deleted and its grace period is over, but it has not ended, although its node is Ready.

    ## Why it happens

    The kubelet has stopped and its node is not marked yet, or it cannot kill a container or unmount a volume.

    ## How Refloat knows

    The pod's deletion time, which includes its grace period, is past, and its phase is still Pending or Running.

    ## What to do

    - **Give up the step, and force-delete the pod** (`force-delete-pod`). Its task result is closed first, the step
      ends as Error, and its retry strategy applies. Then have the node's kubelet looked at.

    ## What does not help

    Deleting the pod again, Stop and Terminate: each needs the same kubelet.
    """
    if not (waits := overdue(case, now, On.DELETION)):
        return None
    host = waits[0].reason
    return finding_of(
        waits,
        f"Node {host} does not stop a pod" if host else "A deleted pod is held",
        f"The pod of step {steps_of(waits)} was deleted, but does not end.",
        pods.force_delete(case, pods_of(waits), _MAY_SURVIVE, waits[0].since, now),
        explains=("shutdown-not-honoured",),
        blocks_shutdown=True,
    )
