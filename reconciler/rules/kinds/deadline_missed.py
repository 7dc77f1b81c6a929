from datetime import datetime, timedelta

from reconciler.argo import WHOLE_RUN, Case, due_of, expected_end, series_name, series_of
from reconciler.plans import advice
from reconciler.rules import Category, Finding, evidence, facts, rule
from reconciler.utils import format_duration


@rule(
    "It misses its deadline",
    grace=timedelta(),
    rank=111,
    remedies=("tell-who-waits", "correct-annotation"),
    category=Category.LATE,
    is_timed=True,
)
def deadline_missed(case: Case, now: datetime) -> Finding | None:
    """The run is past the limit or the time of day that was set for it, or will be at its usual pace.

    ## Why it happens

    It started late, waited in a queue, or has a slow step.

    ## How Refloat knows

    The annotation `refloat/limit` or `refloat/done-by`, or a rule of the policy, says when it is due. With five earlier
    successes, Refloat warns as soon as the expected end lies beyond that. With fewer, it warns once that is past.

    ## What to do

    - **Tell whoever waits for it** (`tell-who-waits`), and see on the run's timeline where the time went.
    - **Correct the annotation** (`correct-annotation`), if it cannot be read.

    ## What does not help

    Resubmitting it: a new run starts from the beginning.
    """
    workflow = case.workflow
    if workflow.is_terminal or workflow.shutdown:
        return None
    name = series_name(workflow) or workflow.name
    since = facts.since(case, workflow.meta.creation_timestamp)
    key = f"deadline of {series_of(workflow)}"
    try:
        due = due_of(case)
    except ValueError as error:
        correct = advice("correct-annotation", "Correct the annotation", "Until then, nobody is warned if it is late.")
        cause = "A deadline cannot be read"
        return Finding(since, cause, str(error), remedies=(correct,), is_warning=True, cause_key=key, culprit=name)
    if due is None:
        return None
    end = expected_end(case, now)
    if now > due.at:
        outlook = f"is {format_duration(now - due.at)} over"
    elif end and end > due.at:
        outlook = f"at its usual pace will be {format_duration(end - due.at)} late"
    else:
        return None
    usual = (case.timing.baselines or {}).get(WHOLE_RUN)
    return Finding(
        since=since,
        cause="A deadline is missed" if now > due.at else "A deadline will be missed",
        summary=f"It is meant to {due.promise}, and {outlook}.",
        evidence=evidence(
            f"That is set by {due.source}.", f"Its history: {usual.usually if usual else 'no baseline'}."
        ),
        remedies=(advice("tell-who-waits", "Tell whoever waits for it", "Its timeline shows where the time went."),),
        is_warning=True,
        cause_key=key,
        culprit=name,
        behind=workflow.meta.uid,  # a slow step or an approval, if the run has one
    )
