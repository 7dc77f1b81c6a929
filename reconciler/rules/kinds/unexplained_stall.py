from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from reconciler.argo import Case, Kind, agenda_of, pulse_of
from reconciler.plans.remedies.log_advice import last_way_out, read_log
from reconciler.rules import Finding, facts, rule
from reconciler.rules.waits import On, finding_of, overdue
from reconciler.utils import quoted, shortened


@rule("Stalled for no known reason", grace=timedelta(minutes=30), rank=99, remedies=("read-log",))
def unexplained_stall(case: Case, now: datetime) -> Finding | None:
    """Part of the run has waited for longer than is plausible, and no other kind explains it.

    ## Why it happens

    Most likely the controller meets an error on every pass, and reports it only in its log.

    ## How Refloat knows

    Refloat works out what each open step waits for, and how long that may take. This kind reports any wait that is
    past its bound and that no other kind names. The evidence quotes what was seen, and lists what was ruled out.

    ## What to do

    - **Read the controller's log** (`read-log`). Terminate may end the run, and Force finish always does. A file from
      `refloat dump` is what a bug report needs.

    ## What does not help

    Waiting longer.
    """
    if not (waits := [wait for wait in overdue(case, now, *On) if not wait.is_excused]):
        return None
    is_still = not case.is_at_work and not any(wait.seen for wait in waits)
    ready = agenda_of(case, now).ready
    summary = "Nothing runs and nothing is waited for, but the run does not move."
    finding = finding_of(
        waits,
        "No known reason",
        f"{summary if is_still else 'The run has waited for longer than is plausible.'} Refloat cannot tell why.",
        read_log(case, "what it fails on", last_way_out(case)),
        also=[
            f"{quoted(start.name for start in ready)} could start, but has not." if ready else "",
            case.workflow.status.message and f"Argo says: {shortened(case.workflow.status.message)}",
            *(_ruled_out(case) if is_still else ()),
            "Ruled out: a controller that is down."
            if pulse_of(case)
            else "Not ruled out: a controller that is down, since its Lease was not seen.",
        ],
    )
    return replace(
        finding,
        nodes=tuple(dict.fromkeys([*finding.nodes, *(start.group.id for start in ready)])),
        doubts=tuple(dict.fromkeys([*finding.doubts, *facts.unseen(case, Kind.POD, Kind.TASK_RESULT)])),
        is_last_resort=True,
    )


def _ruled_out(case: Case) -> Iterator[str]:
    yield "Ruled out: a suspension, a wait for a lock, a retry's backoff, and an open step."
    yield "Ruled out: a group left open, a missing output or exit hook, and daemons that fill its parallelism."
    if case.knows(Kind.POD):
        yield "Ruled out: a pod that still works, other than a daemon."
    if case.knows(Kind.TASK_RESULT) and not case.workflow.unreported:
        yield "Ruled out: a step that has yet to report."
