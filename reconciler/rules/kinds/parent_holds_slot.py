from datetime import datetime, timedelta

from reconciler.argo import Case
from reconciler.plans import advice
from reconciler.plans.remedies import unblocking
from reconciler.rules import Finding, queues, rule
from reconciler.rules.waits import On, children_in, finding_of, overdue, place_of


@rule(
    "A parent holds what its child needs",
    grace=timedelta(minutes=5),
    rank=64,
    remedies=("raise-limit", "terminate-run", "separate-locks"),
)
def parent_holds_slot(case: Case, now: datetime) -> Finding | None:
    """A workflow waits for a child workflow, and holds the only lock or slot with which that child could start.

    ## Why it happens

    A resource step creates the child and waits for it, so the parent stays Running and keeps its place. With
    `parallelism: 1`, a shared mutex, or as many parents as a semaphore has slots, no child ever starts.

    ## How Refloat knows

    Every run that holds a place does nothing but wait, in a resource step, for workflows that are in that same queue.
    A child is known by its owner reference, or by the name that the step's manifest gives it.

    ## What to do

    - **Raise the limit** (`raise-limit`) of the semaphore or the controller. The child then starts.
    - **Terminate the run** (`terminate-run`) that is the child. Its parent's step then meets its `failureCondition`.
    - **Give the child a lock of its own** (`separate-locks`), so that later runs do not hang.

    ## What does not help

    Waiting, or restarting the controller.
    """
    if not (waits := overdue(case, now, On.PARENT)):
        return None
    place = place_of(case, waits[0])
    children = children_in(case.fleet, place.holders, place.queued)
    is_child = any(run.key == case.workflow.key for run in children)
    remedies = [advice("raise-limit", "Raise the limit", place.raising)] if place.raising else []
    remedies += [unblocking.end_run(case)] if is_child and case.workflow.shutdown != "Terminate" else []
    apart = "Give parents and children different locks, or leave more slots than parents can take."
    return finding_of(
        waits,
        f"Parents hold {place.title}",
        f"The run waits for {place.label}, which is held by a workflow that waits for a child in the same queue.",
        *remedies,
        advice("separate-locks", "Give the child a lock of its own", "End the parent or its child.", apart),
        also=[
            queues.about(case, run.namespace, f"{run.full_name} is queued, and its parent holds a place.")
            for run in children[: queues.MOST_RUNS]
        ],
        is_shared=True,
    )
