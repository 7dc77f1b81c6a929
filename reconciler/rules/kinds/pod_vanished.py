from dataclasses import replace
from datetime import datetime, timedelta

from reconciler.argo import Case
from reconciler.plans.remedies import admission, pods
from reconciler.rules import Finding, rule
from reconciler.rules.waits import On, finding_of, overdue, steps_of

_UNDATED = "Nothing records when a pod goes. If that was seconds ago, Argo is about to notice."


@rule("A step has no pod", grace=timedelta(minutes=10), rank=38, remedies=("nudge", "check-controller"))
def pod_vanished(case: Case, now: datetime) -> Finding | None:
    """A step is Pending or Running, but its pod does not exist and Argo has not noticed.

    ## Why it happens

    The controller missed the pod's deletion, or is not running. When it looks at the run again, it creates the pod
    anew or records the step as "pod deleted".

    ## How Refloat knows

    The pods were listed and the step has none, although it waits for no lock and names no refusal. Nothing records when
    a pod goes, so for a step that had started the finding is only likely, unless a watcher saw it go.

    ## What to do

    - **Make Argo look at it again** (`nudge`). It needs confirmation when the step had started, or the run has been
      deleted, has been stuck for over two hours (`REFLOAT_WAKE_WINDOW`), or has a later run of the same CronWorkflow.
    - **Check the controller** (`check-controller`) if that changes nothing.
    """
    if not (waits := overdue(case, now, On.MISSING_POD)):
        return None
    nodes = [wait.node for wait in waits if wait.node]
    has_started = any(node.phase == "Running" or node.id in case.task_results for node in nodes)
    ask = pods.ask_for_pods(case, nodes, waits[0].since, now)
    finding = finding_of(
        waits,
        "Its pod does not exist",
        f"Step {steps_of(waits)} is {nodes[0].phase}, but has no pod.",
        ask.costing("The step had started, and Argo may run its work a second time.") if has_started else ask,
        admission.check_controller(case),
        also=["The step waits for no lock, and names no refusal."],
    )
    return replace(finding, doubts=(_UNDATED,) if finding.is_undated and has_started else ())
