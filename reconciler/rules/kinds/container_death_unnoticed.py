from collections.abc import Iterator
from datetime import datetime, timedelta

from reconciler.argo import Case, Kind
from reconciler.plans import advice, refloat
from reconciler.plans.remedies import pods, unblocking
from reconciler.rules import Finding, facts, rule
from reconciler.rules.waits import On, Wait, finding_of, overdue, pods_of, steps_of
from reconciler.rules.why.sentences import Why

_FLOOR = timedelta(minutes=2)
_KILLED = "The pod's other containers are killed, and the step's outputs are lost."


@rule(
    "A dead container holds up its step",
    grace=timedelta(minutes=5),
    rank=32,
    remedies=("force-delete-pod", "close-members", "end-from-outside"),
)
def container_death_unnoticed(case: Case, now: datetime) -> Finding | None:
    """A container of a step has died, and the rest of the step waits for it for ever.

    ## Why it happens

    A member of a container set that is killed, as for lack of memory, leaves no word for the members that depend on
    it. A daemon with a dead container never gets ready. Older versions also miss a failed init container, or leave a
    set's members open when its pod is deleted.

    ## How Refloat knows

    A container has failed, and every member that still runs depends on it. Or the step has ended and its pod is gone,
    while its members are still recorded as running and nothing else works.

    ## What to do

    - **Give up the step, and force-delete the pod** (`force-delete-pod`). Its task result is closed first, the step
      ends as Error, and its retry strategy applies. If memory ran out, raise the limit before the next run.
      On 3.5 a member can stay recorded as Running afterwards, which shows as finished-with-live-nodes.
    - **Record its containers as ended** (`close-members`) when there is no pod left to delete. Argo then goes on.
    - **End the run** (`end-from-outside`) if that does not help.

    ## What does not help

    Deleting the pod by hand leaves its task result open: Argo then either waits for ever, or runs the step again.
    """
    waits = [wait for wait in overdue(case, now, On.DEAD_CONTAINER) if wait.node]
    waits = waits or [wait for wait in _abandoned_members(case) if wait.is_overdue(now)]
    if not waits:
        return None
    command = refloat("force-finish", case.workflow.full_name)
    end_run = advice("end-from-outside", "End the run", f"Run {command}, and submit it again.")
    if dead := pods_of(waits):
        remedies = [pods.force_delete(case, dead, _KILLED, waits[0].since, now)]
    else:
        steps = [wait.node for wait in waits if wait.node]
        remedies = [unblocking.close_members(case, steps, waits[0].since, now), end_run]
    return finding_of(
        waits,
        waits[0].reason,
        f"A container of step {steps_of(waits)} has died, and the rest of the step waits for it.",
        *remedies,
    )


def _abandoned_members(case: Case) -> Iterator[Wait]:
    workflow = case.workflow
    if workflow.is_terminal or workflow.is_completed or not case.knows(Kind.POD):
        return
    with_open_members = {node.boundary_id for node in workflow.live_nodes if node.type == "Container"}
    # While the report is open, that is what the run waits for.
    steps = [
        workflow.nodes[key] for key in with_open_members if key in workflow.nodes and key not in workflow.unreported
    ]
    if not steps or case.is_at_work:
        return
    members = unblocking.abandoned_members(case, [step for step in steps if step.type == "Pod"])
    for node in (workflow.nodes[key] for key in sorted({member.boundary_id for member in members})):
        seen = f'Step "{node.label}" is {node.phase}, and its pod gone or evicted, but its members are open.'
        yield Wait(On.DEAD_CONTAINER, Why(seen), facts.since(case), _FLOOR, seen, "A container set's pod is gone", node)
