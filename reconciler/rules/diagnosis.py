"""Running every rule on a Case."""

import logging
import traceback
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path

from reconciler.argo import Case, Inventory, Name, Workflow, depends_on_other_runs
from reconciler.plans import within_reach
from reconciler.rules.finding import Evidence, Finding
from reconciler.rules.rule import Category, catalogue
from reconciler.rules.waits import On, waits_of

log = logging.getLogger(__name__)

# A length that overrides every rule's, or a function that may give one for a workflow and a kind.
Grace = timedelta | Callable[[Workflow, str], timedelta | None] | None

GRACE_OF_A_GUESS = timedelta(minutes=15)
_TO_REACT = timedelta(minutes=2)
_BEHIND = "behind-stuck-run"
_UNCONFIRMED = "The diagnosis is not confirmed. If it is wrong, this changes a run that was still working."


@dataclass(frozen=True)
class Diagnosis:
    case: Case
    stuck: tuple[Finding, ...] = ()  # past their grace period, the root cause first
    pending: tuple[Finding, ...] = ()  # still within it
    warnings: tuple[Finding, ...] = ()
    next_due: datetime | None = None  # when the first pending finding leaves its grace period
    faults: Mapping[str, str] = field(default_factory=dict)  # by kind, the bug of ours that kept its rule from judging

    @property
    def matches(self) -> tuple[Finding, ...]:
        return self.stuck + self.pending

    @property
    def needing_attention(self) -> tuple[Finding, ...]:
        """The warnings that open an incident. A stuck run has one already."""
        return () if self.stuck else tuple(filter(_is_about_time, self.warnings))

    @property
    def unknowns(self) -> tuple[str, ...]:
        """Why a run with no finding cannot be called healthy: what is missing, and how to get it."""
        if self.faults:
            return tuple(
                f"The rule {kind} failed with {fault}; please report this." for kind, fault in self.faults.items()
            )
        if self.stuck or self.case.workflow.problem:
            return ()
        return tuple(dict.fromkeys(wait.doubt for wait in waits_of(self.case) if wait.doubt))

    @property
    def stalled_since(self) -> datetime | None:
        """Set when it keeps its locks and its slot, and nothing of it works that could free them."""
        causes = [finding.since for finding in self.stuck if finding.kind != _BEHIND]
        if not causes or self.faults or self.case.workflow.is_over:
            return None
        return None if any(wait.on is On.CONTAINER for wait in waits_of(self.case)) else causes[0]


def diagnose_all(inventory: Inventory, now: datetime, grace: Grace = None) -> list[Diagnosis]:
    """Every workflow, and then what deleted ones have left."""
    diagnoses = diagnose_together(inventory, sorted(inventory.workflows), inventory.case, now, grace)
    return diagnoses + [diagnose(case, now, grace) for case in inventory.orphans()]


def diagnose_together(
    inventory: Inventory, names: Iterable[Name], case_of: Callable[[Name], Case], now: datetime, grace: Grace
) -> list[Diagnosis]:
    """A queued run is healthy only while what it queues behind is, so it is judged again when that has changed."""
    diagnoses = {name: diagnose(case_of(name), now, grace) for name in names}
    changes = [inventory.set_stalled(name, diagnosis.stalled_since) for name, diagnosis in diagnoses.items()]
    if any(changes):
        queued = [name for name, diagnosis in diagnoses.items() if depends_on_other_runs(diagnosis.case)]
        diagnoses |= {name: diagnose(case_of(name), now, grace) for name in queued}
    return list(diagnoses.values())


def diagnose(case: Case, now: datetime, grace: Grace = None) -> Diagnosis:
    findings, faults = _findings(case, now, grace)
    stuck = []
    pending = []
    due = []
    settled_at = _settled_at(case) if findings else None
    for finding in findings:
        if finding.is_warning:
            continue
        wait = finding.grace or timedelta()
        # With no grace, a timestamp from a clock that runs ahead must not hide the finding.
        if wait and settled_at and now < settled_at and now - finding.since >= wait:
            pending.append(finding)
            due.append(settled_at)
        elif not wait or now - finding.since >= wait:
            stuck.append(finding)
        else:
            pending.append(finding)
            due.append(min(finding.since, now) + wait)
    warnings = tuple(finding for finding in findings if finding.is_warning and _is_worth_saying(finding, stuck, now))
    return Diagnosis(case, tuple(stuck), tuple(pending), warnings, min(due, default=None), faults)


def _is_worth_saying(warning: Finding, stuck: list[Finding], now: datetime) -> bool:
    if not _is_about_time(warning):
        return True
    is_early = warning.grace and now - warning.since < warning.grace
    return not is_early and not any(warning.cause_key and warning.cause_key == other.cause_key for other in stuck)


def _is_about_time(finding: Finding) -> bool:
    return catalogue()[finding.kind].category is not Category.STUCK


def _settled_at(case: Case) -> datetime | None:
    """By then Argo has taken up the last change that was witnessed. A busy run has no end of such changes."""
    changed_at = case.witnessed_at
    # The pods that Argo starts in response are seen before the status that names them.
    if changed_at is None or any(pod.node_id in case.workflow.nodes for pod in case.running_pods):
        return None
    return changed_at + _TO_REACT


def _findings(case: Case, now: datetime, grace: Grace) -> tuple[list[Finding], dict[str, str]]:
    found: list[Finding] = []
    faults: dict[str, str] = {}
    if case.workflow.problem:
        return found, faults
    if case.workflow.status.has_outdated_nodes:  # they are for looking at, and prove nothing
        case = replace(case, workflow=replace(case.workflow, nodes={}))
    for kind, rule in catalogue().items():
        if not rule.applies_to(case.workflow) or (found and any(kind in earlier.explains for earlier in found)):
            continue
        try:
            finding = rule.check(case, now)
            finding = finding and _placed(replace(finding, kind=kind), case, found, faults, grace)
        except Exception as error:  # one rule's bug must not silence the others
            faults[kind] = _reported(kind, error, case.workflow)
            continue
        if finding:
            found.append(finding)
            if finding.explains_all:
                break
    return found, faults


def _placed(
    finding: Finding, case: Case, earlier: list[Finding], faults: Mapping[str, str], grace: Grace
) -> Finding | None:
    """The finding as it stands beside those of a lower rank, if it stands at all."""
    cause = next((earlier_finding for earlier_finding in earlier if not earlier_finding.is_warning), None)
    if finding.is_last_resort if cause else finding.is_consequence:
        return None
    if finding.is_consequence and cause:
        finding = replace(finding, since=cause.since, grace=cause.grace)
    else:
        finding = replace(finding, grace=_grace_of(finding, case.workflow, grace))
    if faults:
        doubt = f"The rule {next(iter(faults))} failed on this run, and might have named a deeper cause."
        finding = replace(finding, doubts=(*finding.doubts, doubt))
    if finding.doubts and not isinstance(grace, timedelta):
        finding = replace(finding, grace=max(finding.grace or timedelta(), GRACE_OF_A_GUESS))
    remedies = tuple(within_reach(plan, case.workflow) for plan in finding.remedies)
    return _with_doubts(replace(finding, remedies=remedies))


def _reported(kind: str, error: Exception, workflow: Workflow) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    fault = f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
    _log_once(f"The rule {kind} failed on {workflow.full_name} with {fault}; please report this.")
    return fault


@lru_cache(maxsize=1000)
def _log_once(line: str) -> None:
    """A watcher judges the same run again and again."""
    log.error("%s", line)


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
    usual = catalogue()[finding.kind].grace
    chosen = grace(workflow, finding.kind) if grace else None
    if chosen is None:
        return finding.grace or usual
    # A case that needs longer than most of its kind still gets that.
    return max(chosen, finding.grace) if finding.grace and finding.grace > usual else chosen


def still_stuck(before: Diagnosis, case: Case, now: datetime, grace: Grace) -> list[Finding]:
    """Judge a run just after an action. While it goes on, a new finding keeps its usual grace: Argo needs a moment."""
    known = {finding.kind for finding in (*before.matches, *diagnose(case, now).stuck)}
    stuck = diagnose(case, now, grace).stuck
    return [finding for finding in stuck if finding.kind in known or case.workflow.is_completed]
