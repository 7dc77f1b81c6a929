from collections.abc import Iterator
from datetime import datetime, timedelta

from reconciler.argo import (
    TERMINAL,
    Agenda,
    Case,
    Kind,
    Node,
    Workflow,
    agenda_of,
    call_of,
    has_exit_hook,
    mapping,
    members_of,
    still_since,
    text,
)
from reconciler.plans.remedies import log_advice, unblocking
from reconciler.rules import Finding, evidence, facts, rule
from reconciler.utils import quoted, shortened

_GUESS = "The hook's expression may simply be false. The controller's log says whether it can be evaluated."


@rule("An exit hook holds up its step", grace=timedelta(minutes=10), rank=70, remedies=("read-log", "terminate-run"))
def hook_blocks_parent(case: Case, now: datetime) -> Finding | None:
    """A step has ended, its exit hook never started, and Argo does not go past it.

    ## Why it happens

    When the hook's expression or arguments cannot be evaluated, Argo 3.5 logs the error and tries again for ever.
    Later versions end the run in Error.

    ## How Refloat knows

    Nothing runs, and a row of steps is still open although all its steps have ended. One of them has an exit hook,
    and that hook has no node. A hook that runs is not reported.

    ## What to do

    - **Read the controller's log** (`read-log`) for the error, fix the hook, and submit the workflow again.
    - **Terminate the run** (`terminate-run`) needs confirmation, since no hook or exit handler then does its clean-up.

    ## What does not help

    Restarting the controller.
    """
    if case.workflow.shutdown == "Terminate" or not (since := still_since(case, now)):
        return None
    steps = list(_steps_without_their_hook(case.workflow, agenda_of(case, now)))
    if not steps:
        return None
    expression = text(mapping(call_of(case.workflow, steps[0]), "hooks", "exit").get("expression"))
    return Finding(
        since=since,
        cause="An exit hook cannot start",
        summary=f"Step {quoted(step.label for step in steps)} has ended, but its exit hook never started.",
        evidence=evidence(
            f'"{steps[0].label}" is {steps[0].phase}, its row of steps is still Running, and its hook has no node.',
            expression and f"The hook runs if `{shortened(expression)}`.",
        ),
        nodes=tuple(step.id for step in steps),
        remedies=(
            log_advice.read_log(
                case, "what is wrong with the hook", "Fix that, end this run, and submit the workflow again."
            ),
            unblocking.end_run(case),
        ),
        doubts=(*facts.unseen(case, Kind.POD, Kind.TASK_RESULT), *((_GUESS,) if expression else ())),
        is_last_resort=True,
        is_undated=True,
    )


def _steps_without_their_hook(workflow: Workflow, agenda: Agenda) -> Iterator[Node]:
    """Only in Steps: a DAG skips a hook that it cannot evaluate."""
    for group in (workflow.nodes[key] for key in agenda.due):
        for step in members_of(workflow, group) if group.type == "StepGroup" else ():
            is_owed = step.phase in TERMINAL and has_exit_hook(call_of(workflow, step) or {})
            if is_owed and f"{step.name}.onExit" not in workflow.nodes_by_name:
                yield step
