from datetime import datetime, timedelta

from reconciler.argo import Case
from reconciler.plans import advice, refloat
from reconciler.rules import Finding, queues, rule
from reconciler.rules.waits import On, finding_of, overdue, place_of


@rule("Queued behind a stuck run", grace=timedelta(minutes=10), rank=65, remedies=("repair-holder",))
def behind_stuck_run(case: Case, now: datetime) -> Finding | None:
    """The run waits for a lock or for a slot of the controller, and every run that holds one is itself stuck.

    ## Why it happens

    A stuck run keeps its mutex, its place in a semaphore and its slot under `parallelism`, so the queue stands still.

    ## How Refloat knows

    Each holder has a finding of its own and no container at work, or does nothing but wait behind such a run.

    ## What to do

    - **Repair the run that holds it** (`repair-holder`). The queue then moves by itself.

    ## What does not help

    Changing or resubmitting the waiting run: it joins the same queue.
    """
    if not (waits := overdue(case, now, On.STUCK_RUN)):
        return None
    place = place_of(case, waits[0])
    holder = place.holders[0]
    # Only evidence can be hidden from a reader who may not see another namespace.
    name = holder.full_name if holder.namespace == case.workflow.namespace else "NAMESPACE/NAME"
    command = refloat("repair", name)
    return finding_of(
        waits,
        f"A stuck run holds {place.title}",
        f"The run waits for {place.label}, and what holds that is stuck.",
        advice("repair-holder", "Repair the run that holds it", f"Run {command}. The queue then moves by itself."),
        also=[
            queues.about(case, run.namespace, f"{run.full_name} holds it, and is stuck.")
            for run in place.holders[: queues.MOST_RUNS]
        ],
        is_shared=True,
        is_last_resort=True,
        behind=holder.uid,
    )
