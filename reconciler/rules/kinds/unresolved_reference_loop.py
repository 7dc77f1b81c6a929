from collections.abc import Iterator
from datetime import datetime, timedelta

from reconciler.argo import Case, Gap, Kind, agenda_of, call_name, gaps_in, still_since
from reconciler.plans import Plan, advice
from reconciler.plans.remedies import unblocking
from reconciler.rules import Finding, evidence, facts, rule

_MOST_GAPS = 5
_GUESS = 'Only that a ready step never started is certain. Look for "unable to find variable" in the controller\'s log.'


@rule(
    "A step reads an output that was never made",
    grace=timedelta(minutes=10),
    rank=72,
    remedies=("fix-reference", "terminate-run", "fail-group"),
)
def unresolved_reference_loop(case: Case, now: datetime) -> Finding | None:
    """A step is ready to start, but refers to an output that an earlier step never made, and Argo waits for it.

    ## Why it happens

    Since 3.7.11 and 4.0.2 the controller tries again later when it cannot fill in a reference. If the step that should
    make the output was skipped or failed, it tries for ever, and says so only in its log. A loop whose items were all
    skipped still does this on 4.1.2.

    ## How Refloat knows

    Nothing runs, every step has reported, and a step whose dependencies have ended has no node. Its arguments, `when`
    or `withParam` name an output that does not exist and has no default.

    ## What to do

    - **Fix the reference** (`fix-reference`) and submit the workflow again. Refloat never invents a value.
    - **Terminate the run** (`terminate-run`) ends a DAG. No exit handler runs.
    - **Fail the step that cannot start** (`fail-group`) ends a Steps template, and exit handlers still run.

    ## What does not help

    Restarting the controller. In a Steps template, Terminate does not help either.
    """
    if not (since := still_since(case, now)):
        return None
    gaps = gaps_in(case.workflow, agenda_of(case, now).ready)
    if not gaps:
        return None
    first = next((gap for gap in gaps if gap.is_certain), gaps[0])
    lacks = "never made" if first.is_certain else "may not provide"
    return Finding(
        since=since,
        cause="A reference cannot be filled in",
        summary=(
            f'Step "{first.reader.name}" is ready but never started. It reads `{first.reference}`, which '
            f'"{call_name(first.producer)}" {lacks}.'
        ),
        evidence=evidence(*dict.fromkeys(map(_describe, gaps[:_MOST_GAPS]))),
        nodes=tuple(dict.fromkeys(gap.reader.group.id for gap in gaps)),
        remedies=tuple(_remedies(case, first, gaps, since, now)),
        doubts=(*facts.unseen(case, Kind.POD, Kind.TASK_RESULT), *(() if first.is_certain else (_GUESS,))),
        blocks_shutdown=first.reader.group.type == "StepGroup",
        is_last_resort=True,
        is_undated=True,
    )


def _describe(gap: Gap) -> str:
    return (
        f'"{gap.reader.name}" has no node and reads `{gap.reference}`. "{gap.producer.label}" is {gap.producer.phase}.'
    )


def _remedies(case: Case, first: Gap, gaps: list[Gap], since: datetime, now: datetime) -> Iterator[Plan]:
    yield advice(
        "fix-reference",
        "Fix the reference",
        f'Give `{first.reference}` a default, or skip "{first.reader.name}" when there is no such value.',
        "Then submit the workflow again. This run cannot use the fix, and has to be ended.",
    )
    if rows := {gap.reader.group.id: gap.reader.group for gap in gaps if gap.reader.group.type == "StepGroup"}:
        yield unblocking.fail_groups(case, list(rows.values()), since, now)
    elif case.workflow.shutdown != "Terminate":
        yield unblocking.end_run(case)
