from datetime import datetime, timedelta

from reconciler.argo import Case, overdue_steps
from reconciler.rules import Category, Finding, evidence, pace, rule
from reconciler.utils import count


@rule(
    "A step is far slower than usual",
    grace=timedelta(minutes=10),
    rank=110,
    remedies=("read-step-log",),
    category=Category.LATE,
    is_timed=True,
)
def step_slow(case: Case, now: datetime) -> Finding | None:
    """A step has run far longer than it should, but is not known to hang. The run is late, and not stuck.

    ## Why it happens

    It has more to do than usual, its node or a service that it calls is slow, or it is caught in a loop.

    ## How Refloat knows

    The step is past its limit, as for `step-hung`. It still logs, reports progress or uses CPU, or else the input is a
    file that shows none of these.

    ## What to do

    - **Read the step's log** (`read-step-log`), and decide whether to wait or to stop the run.
    - If it often has to take this long, say so with the annotation `refloat/limit` on its template.

    ## What does not help

    Resubmitting it while this run goes on: the two then compete.
    """
    if case.workflow.shutdown or not (steps := overdue_steps(case, now)):
        return None
    step = steps[0]
    return Finding(
        since=step.started_at,
        cause="A step is far slower than usual",
        summary=pace.summary_of(step, now),
        evidence=evidence(
            *pace.signs_of(case, step), f"{count(len(steps), 'step')} are overdue in all." if steps[1:] else None
        ),
        nodes=tuple(step.node.id for step in steps),
        remedies=(pace.read_its_log(case, step, "If it is getting nowhere, stop the run and retry it."),),
        is_warning=True,
        cause_key=pace.cause_key_of(case, step),
    )
