import re
from datetime import datetime, timedelta

from reconciler.argo import Case, keys
from reconciler.plans import Plan, advice
from reconciler.rules import Finding, rule
from reconciler.rules.facts import kubectl
from reconciler.rules.waits import GATED, UNANSWERED, On, Wait, finding_of, overdue, steps_of, unexcused_first


@rule(
    "No node takes a pod", grace=timedelta(minutes=30), rank=36, remedies=("make-room", "lift-gate", "check-scheduler")
)
def pod_unschedulable(case: Case, now: datetime) -> Finding | None:
    """A step's pod gets no node: the scheduler finds none, a scheduling gate holds it, or no scheduler answers.

    ## Why it happens

    The pod asks for more than any node has free, its selectors or tolerations match none, or its volume claim is
    missing or unbound. Or whatever should lift its gate does not, or it names a scheduler that does not run. Argo
    waits for as long as that lasts.

    ## How Refloat knows

    The pod has had no node for longer than an autoscaler needs. Pods that queue for room while the run's other pods
    work do not count. A pod that a batch queue such as Kueue or Volcano holds back is only a warning.

    ## What to do

    - **Make room for it** (`make-room`): add a node that fits, or create the claim. The pod then starts by itself.
      If the pod asks for the wrong thing, terminate the run and submit a corrected one.
    - **Have the gate lifted** (`lift-gate`) by whatever set it, or remove it by hand.
    - **Check the scheduler** (`check-scheduler`) that the pod names.

    ## What does not help

    Deleting the pod, or restarting the controller.
    """
    if not (waits := unexcused_first(overdue(case, now, On.SCHEDULER))):
        return None
    cause = waits[0].reason
    summary = f"The pod of step {steps_of(waits)} cannot be scheduled: {cause.lower()}."
    # The scheduler's numbers change as nodes come and go, but its reasons do not.
    reasons = re.sub(r"\d+", "", waits[0].pod.unschedulable) if waits[0].pod else ""
    key = f"{cause} in {case.workflow.namespace}: {reasons}"
    return finding_of(waits, cause, summary, _advice(case, waits[0]), cause_key=key)


def _advice(case: Case, wait: Wait) -> Plan:
    which = [wait.pod.meta.name] if wait.pod else ["-l", f"{keys.WORKFLOW}={case.workflow.name}"]
    if wait.reason == GATED:
        patch = '[{"op":"remove","path":"/spec/schedulingGates"}]'
        lift = kubectl(case, "patch", "pod", wait.pod.meta.name if wait.pod else "POD", "--type=json", "-p", patch)
        ask = "Ask whoever runs the tool that set the gate why it has not lifted it."
        return advice("lift-gate", "Have the gate lifted", ask, f"To pass over its check, run {lift}")
    look = f"See what it asks for with {kubectl(case, 'describe', 'pod', *which)}"
    correct = "If it asks for the wrong thing, terminate the run and submit a corrected one."
    if wait.reason == UNANSWERED:
        start = "Make sure that the scheduler in its `schedulerName` runs. The pod then starts by itself."
        return advice("check-scheduler", "Check the scheduler", look, start, correct)
    make_room = "Add or free a node that fits, or create its volume claim. The pod then starts by itself."
    return advice("make-room", "Make room for the pod", look, make_room, correct)
