from datetime import datetime, timedelta

from reconciler.argo import Case
from reconciler.plans.remedies import pods
from reconciler.rules import Finding, rule
from reconciler.rules.waits import On, finding_of, overdue, pods_of, steps_of
from reconciler.utils import listed

_MAY_SURVIVE = "If the node is only cut off, the step may still be running there, beside any retry of it."


@rule("A pod's node is lost", grace=timedelta(minutes=5), rank=31, remedies=("force-delete-pod",))
def node_lost(case: Case, now: datetime) -> Finding | None:
    """The Kubernetes node under a step's pod is gone or silent, so the pod never ends and the step stays open.

    ## Why it happens

    Kubernetes evicts the pods of a node that stops answering, but only that node can confirm that they have stopped.
    Until it does, Argo sees a running pod.

    ## How Refloat knows

    The pod's node is not Ready, or the pod's deletion is past its grace period and its node no longer exists. Without
    the right to read Nodes only an overdue deletion shows, and the finding is only likely.

    ## What to do

    - **Give up the step, and force-delete the pod** (`force-delete-pod`), once you know that the node is off. The
      step's task result is closed first, the step ends as Error, and its retry strategy applies.

    ## What does not help

    Stop and Terminate leave the run Running. Force-deleting the pod by hand leaves its task result open: Argo then
    either waits for ever, or runs the step again although it has no retry strategy.
    """
    if not (waits := overdue(case, now, On.LOST_NODE)):
        return None
    hosts = sorted({wait.reason for wait in waits})
    return finding_of(
        waits,
        f"Node {hosts[0]} is lost",
        f"The pod of step {steps_of(waits)} cannot end, because node {listed(hosts)} is lost.",
        pods.force_delete(case, pods_of(waits), _MAY_SURVIVE, waits[0].since, now),
        explains=("shutdown-not-honoured",),
        blocks_shutdown=True,
        cause_key=f"node {hosts[0]}",
    )
