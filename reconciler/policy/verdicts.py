"""What becomes of an incident if nobody steps in, and why."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from reconciler.argo import EXEMPT
from reconciler.plans import Safety
from reconciler.policy.policy import Policy, Ruling, Stance
from reconciler.rules import FindingRecord
from reconciler.utils import count

LEFT_TO_A_PERSON = "Left to a person"
HOUR = timedelta(hours=1)
_REST_AFTER_A_SKIP = timedelta(minutes=1)


class Standing(StrEnum):
    DUE = "due"  # the policy is about to repair it, or a repair is under way
    HELD = "held"  # the policy would repair it, but a brake holds it back or a repair has failed
    MANUAL = "manual"  # it is a person's to repair
    ACKNOWLEDGED = "acknowledged"
    MUTED = "muted"
    IGNORED = "ignored"


QUIET = (Standing.MUTED, Standing.IGNORED)


@dataclass(frozen=True)
class Verdict:
    standing: Standing
    sentence: str  # holds no clock time, so that it stays true when stored
    until: datetime | None = None  # when the clock alone changes it
    remedy: str = ""  # to run now


@dataclass(frozen=True)
class Attempt:
    """An unattended action on the workflow, other than a follow-up."""

    kind: str
    outcome: str
    ended_at: datetime


@dataclass(frozen=True)
class Subject:
    finding: FindingRecord
    namespace: str
    labels: Mapping[str, str]
    is_exempt: bool = False
    acknowledged_by: str = ""
    muted_until: datetime | None = None
    is_being_acted_on: bool = False
    attempts: Sequence[Attempt] = ()  # oldest first


@dataclass(frozen=True)
class OpenBreaker:
    trial_at: datetime | None  # None while its trial is under way


@dataclass(frozen=True)
class Conditions:
    """What holds for the whole cluster."""

    obstacle: str  # why nothing at all is repaired now, such as a pause
    applying_in: frozenset[str]  # where something runs with --apply; an empty name is everywhere
    breakers: Mapping[str, OpenBreaker]  # by kind
    started_this_hour: Sequence[datetime]  # oldest first


def permitted_remedy(ruling: Ruling, finding: FindingRecord) -> str:
    """One that the policy names comes before a safe one. A guess gets neither."""
    if ruling.stance is not Stance.REPAIR or finding.certainty != "confirmed":
        return ""
    offered = {remedy.name: remedy.safety for remedy in finding.remedies if remedy.safety is not Safety.ADVICE}
    named = [name for name in ruling.remedies if name in offered]
    return next(iter(named or [name for name, safety in offered.items() if safety is Safety.SAFE]), "")


def decide(policy: Policy, subject: Subject, conditions: Conditions, now: datetime) -> Verdict:
    finding = subject.finding
    ruling = policy.ruling(finding.kind, subject.namespace, subject.labels)
    if ruling.stance is Stance.IGNORE:
        return Verdict(Standing.IGNORED, f"Ignored, by {ruling.by}.")
    if subject.muted_until and subject.muted_until > now:
        return Verdict(Standing.MUTED, "Muted, so it is neither reported nor repaired unattended.", subject.muted_until)
    if subject.acknowledged_by:
        return Verdict(Standing.ACKNOWLEDGED, f"{subject.acknowledged_by} is on it, so it is not repaired unattended.")
    if subject.is_being_acted_on:
        return Verdict(Standing.DUE, "An action on it is under way.")
    remedy = permitted_remedy(ruling, finding)
    if why := _why_manual(ruling, subject, remedy, conditions):
        return Verdict(Standing.MANUAL, f"{LEFT_TO_A_PERSON}: {why}.")
    if held := _held_by_attempts(policy, ruling, subject, now) or _held_by_brakes(
        policy, finding.kind, conditions, now
    ):
        return held
    trial = ", as a trial for the open circuit breaker" if finding.kind in conditions.breakers else ""
    return Verdict(Standing.DUE, f"`{remedy}` runs unattended in the next pass{trial}.", remedy=remedy)


def _why_manual(ruling: Ruling, subject: Subject, remedy: str, conditions: Conditions) -> str:
    if subject.is_exempt:
        return f"the workflow has the annotation `{EXEMPT}`"
    if ruling.stance is Stance.REPORT:
        return f"{ruling.by} says only to report it"
    if all(remedy.safety is Safety.ADVICE for remedy in subject.finding.remedies):
        return "its remedies are advice only"
    if subject.finding.certainty != "confirmed":
        return "the diagnosis is not confirmed"
    if not remedy:
        return "every repair has a cost, and the policy names none"
    return "" if conditions.applying_in & {"", subject.namespace} else "nothing is running with `--apply`"


def _held_by_attempts(policy: Policy, ruling: Ruling, subject: Subject, now: datetime) -> Verdict | None:
    made = [attempt for attempt in subject.attempts if attempt.outcome != "skipped"]
    if len(made) >= ruling.attempts:
        return Verdict(Standing.HELD, f"It needs a person: Refloat has made {count(len(made), 'attempt')} on this run.")
    # A repair that worked can uncover a fault of another kind, which need not wait.
    is_repeat = made and (made[-1].outcome != "verified" or made[-1].kind == subject.finding.kind)
    if is_repeat and (until := made[-1].ended_at + policy.brakes.backoff * 2 ** (len(made) - 1)) > now:
        fate = "did not last" if made[-1].outcome == "verified" else "did not work"
        return Verdict(Standing.HELD, f"Attempt {len(made)} of {ruling.attempts} {fate}, and the next waits.", until)
    skips = (attempt.ended_at for attempt in subject.attempts[-1:] if attempt.outcome == "skipped")
    if (skipped_at := next(skips, None)) and (
        until := skipped_at + min(_REST_AFTER_A_SKIP, policy.brakes.backoff)
    ) > now:
        return Verdict(Standing.DUE, "The last try wrote nothing, and it is tried again shortly.", until)
    return None


def _held_by_brakes(policy: Policy, kind: str, conditions: Conditions, now: datetime) -> Verdict | None:
    if conditions.obstacle:
        return Verdict(Standing.HELD, f"Held back: {conditions.obstacle}")
    if (breaker := conditions.breakers.get(kind)) and (breaker.trial_at is None or breaker.trial_at > now):
        return Verdict(Standing.HELD, "Held back: the circuit breaker for this kind is open.", breaker.trial_at)
    started = conditions.started_this_hour
    budget = policy.brakes.per_hour
    if len(started) >= budget:
        until = started[-budget] + HOUR if budget else None
        return Verdict(Standing.HELD, f"Held back: the budget of {count(budget, 'repair')} an hour is used up.", until)
    return None


def storm_among(policy: Policy, times: Sequence[datetime], running: int) -> int:
    """How many became stuck within one window, if that is enough to open the breaker; otherwise 0."""
    ordered = sorted(times)
    limits = policy.breaker
    first = 0
    most = 0
    for index, time in enumerate(ordered):
        while time - ordered[first] > limits.window:
            first += 1
        most = max(most, index - first + 1)
    return most if most > limits.stuck and 100 * most > limits.percent * running else 0
