from datetime import datetime, timedelta

from reconciler.argo import LONGEST_HOLD, Case, hold_of
from reconciler.plans import Plan, outlook
from reconciler.plans.steps import holding
from reconciler.plans.steps.goals import HoldEnds
from reconciler.rules import Finding, evidence, rule
from reconciler.utils import quoted, shortened

_ABANDONED_AFTER = LONGEST_HOLD + timedelta(minutes=2)
_FATES = {holding.SKIP: "stays in Error", holding.FAIL: "fails"}


@rule("Refloat's own suspension was left behind", grace=timedelta(), rank=6, remedies=("lift-hold",))
def suspension_orphaned(case: Case, now: datetime) -> Finding | None:
    """Refloat suspended the run to restart, skip or fail a step, and did not lift that again.

    ## Why it happens

    The process was killed part-way, and no other took over. One does so only if it shares the database, may write, and
    has the same Kubernetes identity.

    ## How Refloat knows

    The annotation `refloat/hold` is more than 12 minutes old. Until then this is only a warning, and other findings
    wait.

    ## What to do

    - **Lift the suspension** (`lift-hold`). A pod that still exists goes back to Argo. A step whose pod has gone is
      restarted or failed as was asked, without any change to its template; one that was to be skipped stays in Error.
      A person's own suspension is kept.

    ## What does not help

    `argo resume`: Argo then finds the step without its pod, and fails it.
    """
    workflow = case.workflow
    if case.is_at_rest or workflow.is_terminal or not (hold := hold_of(workflow)):
        return None
    nodes = [workflow.nodes[key] for key in hold.nodes if key in workflow.nodes]
    deed = f"{shortened(hold.action, 40)} on {quoted(node.label for node in nodes) or 'a step'}"
    if now - hold.since < _ABANDONED_AFTER:
        summary = f"Refloat has suspended the run while it runs {deed}."
        return Finding(hold.since, "Refloat is acting on a step", summary, is_warning=True, explains_all=True)
    with_pod = {pod.node_id for pod in case.pods}
    stopped = [node.label for node in nodes if node.id not in with_pod and holding.is_unfinished(node)]
    fate = f"{quoted(stopped)} has lost its pod, and {_FATES.get(hold.action, 'starts again as it was')}."
    lift = Plan(
        "lift-hold",
        "Lift the suspension",
        effects=(
            "The run stays suspended, as someone left it." if hold.suspend else "The run goes on.",
            *([fate] if stopped else []),
        ),
        costs=() if hold.suspend else tuple(outlook.waking_risks(case, hold.since, now)),
        writes=holding.release(case, hold, now),
        goal=HoldEnds(),
    )
    return Finding(
        since=hold.since,
        cause="Refloat's suspension was left behind",
        summary=f"Refloat suspended the run to run {deed}, and was cut short.",
        evidence=evidence("The annotation `refloat/hold` is still there."),
        nodes=tuple(node.id for node in nodes),
        remedies=(lift,),
        explains_all=True,
    )
