from datetime import datetime, timedelta

from reconciler.argo import Case
from reconciler.plans import advice, refloat
from reconciler.rules import Category, Finding, rule
from reconciler.rules.waits import On, steps_of, waits_of

_FLOOR = timedelta(minutes=15)  # whatever the grace period, people get time to answer


@rule(
    "An approval has waited long",
    grace=timedelta(hours=4),
    rank=112,
    remedies=("decide",),
    category=Category.APPROVAL,
)
def approval_waiting(case: Case, now: datetime) -> Finding | None:
    """A suspend step has long been waiting for a person. The run is not stuck.

    ## Why it happens

    A suspend step without a `duration` waits until someone resumes it, and Argo tells nobody.

    ## How Refloat knows

    The step has been Running for longer than the grace period. A run that was suspended as a whole is not reported.

    ## What to do

    - **Approve the step, or reject it** (`decide`).

    ## What does not help

    Waiting: the step has no end of its own.
    """
    workflow = case.workflow
    if case.is_at_rest or workflow.shutdown:
        return None
    waits = [wait for wait in waits_of(case) if wait.on is On.PERSON and wait.node and now - wait.since >= _FLOOR]
    if not waits:
        return None
    approve = refloat("approve", workflow.full_name)
    reject = refloat("reject", workflow.full_name)
    return Finding(
        since=min(wait.since for wait in waits),
        cause="An approval is waiting",
        summary=f"Step {steps_of(waits)} waits for someone to approve it.",
        nodes=tuple(wait.node.id for wait in waits if wait.node),
        remedies=(advice("decide", "Approve the step, or reject it", f"Run {approve} or {reject}."),),
        is_warning=True,
    )
