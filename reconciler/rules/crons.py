"""Whether a CronWorkflow has stopped starting runs, and why."""

from dataclasses import replace
from datetime import datetime, timedelta
from enum import StrEnum
from inspect import cleandoc

from reconciler.argo import (
    MOST_MISSED,
    TIME_TO_START,
    CronCase,
    flaw_of,
    has_fixed_ticks,
    keys,
    latest,
    templates_named_by,
    ticks_between,
)
from reconciler.plans import advice, refloat
from reconciler.rules.finding import CONTROLLER_DOWN, Finding, evidence
from reconciler.rules.rule import Category, Description
from reconciler.utils import count, listed, shortened

ENDED_BY_STOP_STRATEGY = "Its stop strategy has ended it"
_OVERRUN = timedelta(hours=1)  # under Forbid, a run that overlaps the next tick or two is by design
_SEEN_BEFORE = 1.5
_TOUCH = "Then change any annotation of the CronWorkflow, or Argo may take 20 minutes to look at it again."
_BACKFILL = "Then backfill the ticks that it missed, if they are still wanted."

SCHEDULE_MISSED = Description(
    "schedule-missed",
    "A CronWorkflow starts no runs",
    timedelta(minutes=5),
    Category.SCHEDULE,
    cleandoc(
        """A CronWorkflow that is not suspended has stopped starting runs, or has never been able to start one.

        ## Why it happens

        Its spec is invalid, Argo cannot create its run, its controller is down, or it forbids overlapping runs and an
        earlier one goes on and on. Argo leaves no trace of a skipped tick, and none at all on a CronWorkflow that was
        invalid when it was created.

        ## How Refloat knows

        A tick has passed since `status.lastScheduledTime`, or its name, schedule, time zone or templates are wrong.
        A run that holds it counts at once if it is stuck or late, and otherwise after an hour, unless it usually takes
        that long.

        ## What to do

        - **Correct the CronWorkflow** (`correct-cron`), or create the template that it names and then change any of its
          annotations. Otherwise Argo may not look at it again for 20 minutes.
        - **Deal with the run that holds it** (`end-holder`).
        - **Check the controller** (`check-controller`), when there is no other reason.
        - Then backfill the missed ticks on its page, or with `refloat cron backfill`.

        ## What does not help

        Waiting for Argo to catch up: it starts only the latest missed tick, and only within `startingDeadlineSeconds`.
        """
    ),
    ("correct-cron", "end-holder", "check-controller"),
)


class Hindrance(StrEnum):
    """Why a tick starts no run."""

    SUSPENDED = "suspended"
    CONDITION = "condition"
    INVALID = "invalid"
    HELD = "held"
    CONTROLLER = "controller"


def hindrance_of(case: CronCase) -> tuple[Hindrance | None, str]:
    """Say what would keep a tick from starting a run now."""
    cron = case.cron
    if cron.is_suspended:
        was_stopped = cron.status.phase == "Stopped"
        return Hindrance.SUSPENDED, ENDED_BY_STOP_STRATEGY if was_stopped else "It is suspended"
    if flaw := flaw_of(cron, case.fleet):
        return Hindrance.INVALID, f"Its spec is invalid: {flaw.text}"
    if case.why_controller_is_down:
        return Hindrance.CONTROLLER, "Argo's controller is down"
    if cron.policy == "Forbid" and cron.status.active:
        return Hindrance.HELD, f"It is held by {listed(run.name for run in cron.status.active)}"
    if cron.spec.get("when"):
        return Hindrance.CONDITION, "Its `when` condition may be false"
    return None, ""


def refusal_of(case: CronCase) -> str:
    """Return the error that Argo recorded. It stays until the next run, so it says nothing of the present."""
    errors = (condition for condition in case.cron.status.conditions if condition.status == "True")
    return next((shortened(f"{error.type}: {error.message}", 400).rstrip(".") for error in errors), "")


def diagnose_cron(case: CronCase, now: datetime, grace: timedelta | None = None) -> Finding | None:
    """Return the finding, with `is_warning` set while it is within its grace period or may be nothing."""
    if not (finding := _finding(case, now)):
        return None
    wait = grace if grace is not None else SCHEDULE_MISSED.grace if finding.grace is None else finding.grace
    is_early = bool(wait) and now - finding.since < wait
    return replace(finding, kind=SCHEDULE_MISSED.kind, is_warning=finding.is_warning or is_early)


def _finding(case: CronCase, now: datetime) -> Finding | None:
    cron = case.cron
    hindrance, why = hindrance_of(case)
    if hindrance is Hindrance.SUSPENDED or cron.meta.deletion_timestamp:
        return None
    last = cron.status.last_scheduled_time or cron.meta.creation_timestamp or now
    missed = _missed(case, last, now)
    if hindrance is Hindrance.INVALID:
        return _invalid(case, why, missed, now)
    if hindrance in (None, Hindrance.CONDITION):
        return _unexplained(case, _missed(case, latest(last, *_excuses(case)) or last, now), hindrance, now)
    if not missed or cron.spec.get("when"):
        return None
    if hindrance is Hindrance.HELD:
        # Ticks from before the run began were missed for another reason.
        began = min((run.created_at for run in case.runs if run.created_at and not run.has_ended), default=last)
        return _held(case, why, [tick for tick in missed if tick >= began] or _missed(case, began, now), now)
    return replace(
        _missing(case, missed, "Argo's controller is down", "the controller is down"),
        evidence=evidence(case.why_controller_is_down),
        cause_key=CONTROLLER_DOWN + cron.meta.labels.get(keys.INSTANCE, ""),
        culprit="",
    )


def _missed(case: CronCase, start: datetime, now: datetime) -> list[datetime]:
    ticks = ticks_between(case.cron, start, now - TIME_TO_START)[0] if case.is_current else []
    # Where the ticks cannot be told, the real one can come a whole period after the first that is reckoned.
    return ticks if has_fixed_ticks(case.cron) else ticks[1:]


def _excuses(case: CronCase) -> list[datetime | None]:
    """Return times up to which it may have had a reason that has since gone."""
    templates = (case.fleet.templates.get(name) for _, name in templates_named_by(case.cron))
    created = case.cron.meta.creation_timestamp
    supplied = [template.meta.creation_timestamp for template in templates if template]
    ends = [run.finished_at for run in case.runs] if case.cron.policy == "Forbid" else []
    return [case.excused_until, case.cron.edited_at, *ends, *(at for at in supplied if at and created and at > created)]


def _missing(case: CronCase, missed: list[datetime], cause: str, reason: str) -> Finding:
    ticks = count(len(missed), "tick") + (" or more" if len(missed) >= MOST_MISSED - 1 else "")
    look = "See that its pod runs, and search its log for this CronWorkflow's name."
    return Finding(
        since=missed[0],
        cause=cause,
        summary=f"CronWorkflow {case.cron.meta.name} has missed {ticks}: {reason}.",
        remedies=(advice("check-controller", "Check the controller", look, _BACKFILL),),
        culprit=case.cron.meta.name,
        count=len(missed),
    )


def _invalid(case: CronCase, why: str, missed: list[datetime], now: datetime) -> Finding:
    cron = case.cron
    flaw = flaw_of(cron, case.fleet)
    missing = flaw.missing if flaw else ""
    step = (
        f"Create the {missing}, or correct the name. {_TOUCH}" if missing else "Correct its spec, and apply it again."
    )
    never = "It has never started a run." if not cron.status.last_scheduled_time else None
    was_fine_until = (case.excused_until, cron.edited_at, cron.meta.creation_timestamp, cron.status.last_scheduled_time)
    return Finding(
        since=latest(*was_fine_until, *missed[:1]) or now,
        cause="A CronWorkflow's template is missing" if missing else "A CronWorkflow is invalid",
        summary=f"CronWorkflow {cron.meta.name} starts no runs. {why}.",
        evidence=evidence(f"It has missed {count(len(missed), 'tick')}." if missed else None, never),
        remedies=(advice("correct-cron", "Correct the CronWorkflow", step, _BACKFILL),),
        cause_key=f"missing {missing}" if missing else "",
        culprit=missing.rpartition(" ")[2] or cron.meta.name,
        count=len(missed),
    )


def _held(case: CronCase, why: str, missed: list[datetime], now: datetime) -> Finding | None:
    cron = case.cron
    holder = next((run for run in cron.status.active if run.uid in case.troubled), cron.status.active[0])
    run = case.fleet.runs.get((cron.meta.namespace, holder.name))
    is_troubled = holder.uid in case.troubled
    is_usual = (
        run and run.created_at and case.usual.is_enough and now - run.created_at < case.usual.longest * _SEEN_BEFORE
    )
    if not missed or (is_usual and not is_troubled):
        return None
    stop = refloat("stop", f"{cron.meta.namespace}/{holder.name}")
    end = advice("end-holder", "Deal with the run that holds it", f"Let it finish, or end it with {stop}.", _BACKFILL)
    return replace(
        _missing(case, missed, "A CronWorkflow is held by a long run", f"i{why[1:]}"),
        evidence=evidence("It forbids overlapping runs, so Argo skips each tick while that one is active."),
        remedies=(end,),
        grace=timedelta() if is_troubled else _OVERRUN,
        behind=holder.uid,
    )


def _unexplained(case: CronCase, missed: list[datetime], hindrance: Hindrance | None, now: datetime) -> Finding | None:
    cron = case.cron
    if not missed:
        return None
    refusal = refusal_of(case)
    # While its `when` is false, an error from creating one run is never cleared.
    if refusal and (not hindrance or "SpecError" in refusal or "run policy error" in refusal):
        correct = advice("correct-cron", "Correct the CronWorkflow", "Argo's message says what is wrong.", _BACKFILL)
        return replace(_missing(case, missed, "Argo rejects a CronWorkflow's runs", refusal), remedies=(correct,))
    if hindrance:
        return None
    finding = _missing(case, missed, "A CronWorkflow misses its ticks", "Argo gives no reason")
    if not cron.status.last_scheduled_time and keys.LAST_USED_SCHEDULE not in cron.meta.annotations:
        seen = "No controller has ever scheduled it, as when its spec is invalid or its instance ID matches none."
        late = "If its template came later, change any of its annotations, so that Argo looks at it again."
        return replace(finding, evidence=evidence(seen, late))
    if case.watched_since and _missed(case, max(case.watched_since, missed[0] - TIME_TO_START), now):
        return finding
    doubt = "It may have been suspended, or its controller down, at those times. Its next tick will settle this."
    return replace(finding, evidence=evidence(doubt), doubts=(doubt,), is_warning=case.is_controller_alive)
