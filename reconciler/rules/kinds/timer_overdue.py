from datetime import datetime, timedelta

from reconciler.argo import Case, pulse_of
from reconciler.plans import outlook
from reconciler.plans.remedies import admission, nudging
from reconciler.rules import CONTROLLER_DOWN, Finding, rule
from reconciler.rules.waits import On, finding_of, overdue, steps_of


@rule(
    "A pause or backoff is overdue",
    grace=timedelta(minutes=10),
    rank=57,
    remedies=("nudge", "check-controller", "restart-controller"),
)
def timer_overdue(case: Case, now: datetime) -> Finding | None:
    """A timed pause or a retry's backoff ended minutes ago, and Argo has not gone on.

    ## Why it happens

    The controller keeps such timers in memory. It is down or far behind, or it lost the timer as it restarted.

    ## How Refloat knows

    The step's start and `duration`, or the last attempt's end and the backoff in the step's message, give the time.
    A pause with no duration waits for a person, and is never reported.

    ## What to do

    - **Make Argo look at it again** (`nudge`). It needs confirmation when the run has been deleted, has been stuck for
      over two hours (`REFLOAT_WAKE_WINDOW`), or has a later run of the same CronWorkflow.
    - **Check the controller** (`check-controller`) if that changes nothing.
    - **Restart the controller** (`restart-controller`) when it is down.
    """
    if not (waits := overdue(case, now, On.TIMER)):
        return None
    summary = f"The time for step {steps_of(waits)} to go on has passed, and Argo has not come back to the run."
    if (pulse := pulse_of(case)) and not pulse.is_alive:
        restart = admission.restart_controller(case, "Running pods are not harmed.")
        return finding_of(
            waits, pulse.cause, summary, restart, is_shared=True, cause_key=CONTROLLER_DOWN + case.workflow.instance
        )
    nudge = nudging.nudge(case).costing(*outlook.waking_risks(case, waits[0].since, now))
    return finding_of(waits, "A timer was missed", summary, nudge, admission.check_controller(case))
