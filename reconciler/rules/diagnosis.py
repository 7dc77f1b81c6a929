"""Running every rule on a Case."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from reconciler.argo.case import Case
from reconciler.argo.workflow import Workflow
from reconciler.plans.offloaded import within_reach
from reconciler.rules.finding import Evidence, Finding
from reconciler.rules.rule import catalogue

# A length that overrides every rule's, or a function that may give one for a workflow and a kind.
Grace = timedelta | Callable[[Workflow, str], timedelta | None] | None

GRACE_OF_A_GUESS = timedelta(minutes=15)
_UNCONFIRMED = "The diagnosis is not confirmed. If it is wrong, this changes a run that was still working."


@dataclass(frozen=True)
class Diagnosis:
    case: Case
    stuck: tuple[Finding, ...] = ()  # past their grace period, the root cause first
    pending: tuple[Finding, ...] = ()  # still within it
    warnings: tuple[Finding, ...] = ()
    next_due: datetime | None = None  # when the first pending finding leaves its grace period
    fault: str = ""  # a bug of ours; the workflow then counts as unreadable

    @property
    def matches(self) -> tuple[Finding, ...]:
        return self.stuck + self.pending


def diagnose(case: Case, now: datetime, grace: Grace = None) -> Diagnosis:
    try:
        findings = _findings(case, now, grace)
    except Exception as error:  # one odd object must not stop the diagnosis of the rest
        fault = f"a rule failed on it with {error!r}"
        return Diagnosis(replace(case, workflow=replace(case.workflow, problem=fault)), fault=fault)
    stuck, pending, due = [], [], []
    for finding in findings:
        if finding.is_warning:
            continue
        wait = finding.grace or timedelta()
        # With no grace, a timestamp from a clock that runs ahead must not hide the finding.
        if not wait or now - finding.since >= wait:
            stuck.append(finding)
        else:
            pending.append(finding)
            due.append(min(finding.since, now) + wait)
    warnings = tuple(finding for finding in findings if finding.is_warning)
    return Diagnosis(case, tuple(stuck), tuple(pending), warnings, min(due, default=None))


def _findings(case: Case, now: datetime, grace: Grace) -> list[Finding]:
    if case.workflow.problem:
        return []
    if case.workflow.status.has_outdated_nodes:  # they are for looking at, and prove nothing
        case = replace(case, workflow=replace(case.workflow, nodes={}))
    found: list[Finding] = []
    for kind, rule in catalogue().items():
        if not rule.applies_to(case.workflow) or any(kind in earlier.explains for earlier in found):
            continue
        if finding := rule.check(case, now):
            cause = next((each for each in found if not each.is_warning), None)
            finding = replace(finding, kind=kind)
            if finding.is_consequence and cause:
                finding = replace(finding, since=cause.since, grace=cause.grace)
            else:
                finding = replace(finding, grace=_grace_of(finding, case.workflow, grace))
            if finding.doubts and not isinstance(grace, timedelta):
                finding = replace(finding, grace=max(finding.grace or timedelta(), GRACE_OF_A_GUESS))
            if not (finding.is_last_resort if cause else finding.is_consequence):
                remedies = tuple(within_reach(plan, case.workflow) for plan in finding.remedies)
                found.append(_with_doubts(replace(finding, remedies=remedies)))
                if finding.explains_all:
                    break
    return found


def _with_doubts(finding: Finding) -> Finding:
    """Here and not in each rule, so that no guess can have a safe remedy."""
    if not finding.doubts:
        return finding
    return replace(
        finding,
        evidence=(*finding.evidence, *map(Evidence, finding.doubts)),
        remedies=tuple(plan.costing(_UNCONFIRMED) if plan.writes else plan for plan in finding.remedies),
    )


def _grace_of(finding: Finding, workflow: Workflow, grace: Grace) -> timedelta:
    if isinstance(grace, timedelta):
        return grace
    usual, chosen = catalogue()[finding.kind].grace, grace(workflow, finding.kind) if grace else None
    if chosen is None:
        return finding.grace or usual
    # A case that needs longer than most of its kind still gets that.
    return max(chosen, finding.grace) if finding.grace and finding.grace > usual else chosen
