"""What the rules about slow and hung steps share."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from reconciler.argo import Activity, Case, TimedStep, series_of
from reconciler.plans import Plan, advice
from reconciler.rules.facts import kubectl
from reconciler.utils import format_duration, shortened

_SILENCE = timedelta(minutes=5)


def is_silent(step: TimedStep, activity: Activity) -> bool:
    """Whether nothing that could be seen says that it works."""
    enough = min(_SILENCE, (activity.read_at - step.started_at) / 2)
    return not activity.is_busy and activity.quiet_for(step.started_at) >= enough


def summary_of(step: TimedStep, now: datetime) -> str:
    elapsed = format_duration(now - step.started_at)
    return f'Step "{shortened(step.node.label, 80)}": running {elapsed}; {step.comparison}.'


def cause_key_of(case: Case, step: TimedStep) -> str:
    """A step that turns from slow to hung stays one item."""
    return f"step {step.path} of {series_of(case.workflow)}"


def signs_of(case: Case, step: TimedStep) -> Iterator[str]:
    activity = case.timing.activity.get(step.node.id)
    if step.usual is None or not step.usual.is_enough:
        yield f"Of earlier runs there is {step.usual.usually if step.usual else 'no baseline'}."
    if activity is None:
        yield "Its log and its use of CPU were not seen."
        return
    if activity.logged_at:
        yield f"It last logged {format_duration(activity.read_at - activity.logged_at)} ago."
    else:
        yield "It has logged nothing." if activity.is_log_read else "Its log could not be read."
    if step.node.progress not in ("", "0/1"):
        age = activity.progressed_at and format_duration(activity.read_at - activity.progressed_at)
        yield f"Its progress is {shortened(step.node.progress, 40)}" + (f", last reported {age} ago." if age else ".")
    if activity.millicores is not None:
        yield f"It uses {'no CPU to speak of' if not activity.is_busy else f'{activity.millicores / 1000:.2f} CPU'}."


def read_its_log(case: Case, step: TimedStep, then: str) -> Plan:
    command = kubectl(case, "logs", step.pod.meta.name, "-c", step.container, "--tail=50")
    return advice("read-step-log", "Read the step's log", f"It is under Logs on the run's page, or run {command}", then)
