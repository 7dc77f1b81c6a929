import re
from datetime import datetime, timedelta

from reconciler.argo import Case
from reconciler.plans import advice
from reconciler.plans.remedies.log_advice import read_log
from reconciler.rules import Finding, rule
from reconciler.rules.facts import kubectl
from reconciler.rules.quotas import GRACE_IF_IT_CAN_NEVER_FIT, Quota, exceeded_quota
from reconciler.rules.waits import On, Wait, finding_of, overdue, steps_of

_BY_POLICY = re.compile("is forbidden: |admission webhook|failed calling webhook")


@rule("A pod is refused", grace=timedelta(minutes=30), rank=37, remedies=("lift-refusal", "read-log"))
def pod_create_refused(case: Case, now: datetime) -> Finding | None:
    """Kubernetes refuses or fails to create a step's pod, and Argo keeps asking.

    ## Why it happens

    Argo takes an exceeded ResourceQuota, a timeout and some refusals by admission control as passing. They do not pass
    when the pod alone asks for more than the whole quota, when whatever uses the quota never ends, or when a webhook
    stays down.

    ## How Refloat knows

    The step is Pending with no pod, and its message is the error. Waiting for a quota does not count while the run's
    own pods work and so will free it, unless the pod could never fit.

    ## What to do

    - **Lift the refusal** (`lift-refusal`): raise or free the quota, or fix the policy. Argo then creates the pod by
      itself. If the pod asks for too much, terminate the run and submit a corrected one.
    - **Read the controller's log** (`read-log`) for any other error.

    ## What does not help

    Restarting the controller.
    """
    if not (waits := overdue(case, now, On.POD_CREATION)):
        return None
    hopeless = [wait for wait in waits if (quota := _quota(wait)) and quota.can_never_fit]
    waits = hopeless or waits
    summary = f"Kubernetes refuses to create the pod of step {steps_of(waits)}."
    if not (quota := _quota(waits[0])) and not _BY_POLICY.search(waits[0].seen):
        then = "Look at the API server and its admission webhooks. Once a request succeeds, the run goes on by itself."
        summary = f"Argo's requests to create the pod of step {steps_of(waits)} keep failing."
        return finding_of(waits, "Creating a pod keeps failing", summary, read_log(case, "how often it fails", then))
    look = ("describe", "resourcequota", quota.name) if quota else ("get", "resourcequotas,limitranges")
    lift = advice(
        "lift-refusal",
        "Lift the refusal",
        f"See the limits with {kubectl(case, *look)}",
        "Raise or free the quota, or fix the policy that the message names. Argo then creates the pod by itself.",
    )
    cause = f"Quota {quota.name} is exceeded" if quota else "Refused by admission control"
    also = ["The pod alone asks for more than the whole quota, so waiting will not help."] if hopeless else []
    return finding_of(
        waits,
        cause,
        summary,
        lift,
        also=also,
        grace=GRACE_IF_IT_CAN_NEVER_FIT if hopeless else None,
        cause_key=f"{cause} in {case.workflow.namespace}",
    )


def _quota(wait: Wait) -> Quota | None:
    return exceeded_quota(wait.node.message) if wait.node else None
