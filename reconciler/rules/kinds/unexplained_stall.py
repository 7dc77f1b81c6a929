from collections.abc import Iterator
from datetime import datetime, timedelta

from reconciler.argo.agenda import agenda_of
from reconciler.argo.case import Case
from reconciler.argo.kinds import Kind
from reconciler.argo.liveness import pulse_of
from reconciler.argo.standstill import still_since
from reconciler.phrases import quoted, shortened
from reconciler.plans.log_advice import last_way_out, read_log
from reconciler.rules import facts
from reconciler.rules.finding import Finding, evidence
from reconciler.rules.rule import rule

_RESYNC = timedelta(minutes=20)  # by then the controller has looked at every run again


@rule("Stalled for no known reason", grace=timedelta(minutes=30), rank=99)
def unexplained_stall(case: Case, now: datetime) -> Finding | None:
    """The run has no live pod, waits for nothing, and has not moved for a long time. No other kind explains it.

    ## Why it happens

    Most likely the controller meets an error on every pass, and reports it only in its log.

    ## How Refloat knows

    Nothing has started or ended for longer than the controller takes to look at every run again. The evidence lists
    what was ruled out.

    ## What to do

    - **Read the controller's log** (`read-log`). Terminate may end the run, and Force finish always does. A file from
      `refloat dump` is what a bug report needs.

    ## What does not help

    Waiting longer.
    """
    workflow = case.workflow
    if not (since := still_since(case, now)) or now - since < _RESYNC:
        return None
    ready = agenda_of(case, now).ready
    return Finding(
        since=since,
        cause="No known reason",
        summary="Nothing runs and nothing is waited for, but the run does not move. Refloat cannot tell why.",
        evidence=evidence(
            f"{quoted(each.name for each in ready)} could start, but has not." if ready else None,
            workflow.status.message and f"Argo says: {shortened(workflow.status.message)}",
            *_ruled_out(case),
        ),
        nodes=tuple(dict.fromkeys(each.group.id for each in ready)),
        remedies=(read_log(case, "what it fails on", last_way_out(case)),),
        doubts=tuple(facts.unseen(case, Kind.POD, Kind.TASK_RESULT)),
        is_last_resort=True,
    )


def _ruled_out(case: Case) -> Iterator[str]:
    yield "Ruled out: a suspension, a wait for a lock, a retry's backoff, and an open step."
    yield "Ruled out: a group left open, a missing output or exit hook, and daemons that fill its parallelism."
    if case.knows(Kind.POD):
        yield "Ruled out: a pod that still works, other than a daemon."
    if case.knows(Kind.TASK_RESULT):
        yield "Ruled out: a step that has yet to report."
    if pulse_of(case):
        yield "Ruled out: a controller that is down."
    else:
        yield "Not ruled out: a controller that is down, since its Lease was not seen."
