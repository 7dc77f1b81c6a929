"""Findings as plain data: what commands print, the database stores and the API returns."""

from dataclasses import dataclass
from datetime import datetime

import msgspec

from reconciler import Actor
from reconciler.plans import Plan, Safety
from reconciler.rules.diagnosis import Diagnosis
from reconciler.rules.finding import Evidence, Finding


@dataclass(frozen=True)
class RemedyRecord:
    name: str
    safety: Safety
    title: str
    effects: tuple[str, ...] = ()
    costs: tuple[str, ...] = ()

    @classmethod
    def of(cls, plan: Plan) -> "RemedyRecord":
        return cls(plan.name, plan.safety, plan.title, plan.effects, plan.costs)


class FindingRecord(msgspec.Struct, frozen=True):
    kind: str
    certainty: str
    since: datetime
    cause: str
    summary: str
    evidence: tuple[Evidence, ...] = ()
    nodes: tuple[str, ...] = ()
    remedies: tuple[RemedyRecord, ...] = ()
    blocks_shutdown: bool = False
    is_shared: bool = False
    is_pending: bool = False  # within its grace period
    cause_key: str = ""
    culprit: str = ""
    behind: str = ""
    count: int = 1

    @property
    def title(self) -> str:
        return f"{self.cause}: {self.culprit}" if self.culprit else self.cause

    @classmethod
    def of(cls, finding: Finding, within_grace: bool = False) -> "FindingRecord":
        summary = f"{finding.summary} It is within its grace period." if within_grace else finding.summary
        remedies = () if within_grace else tuple(map(RemedyRecord.of, finding.remedies))
        return cls(
            finding.kind,
            finding.certainty,
            finding.since,
            finding.cause,
            summary,
            finding.evidence,
            finding.nodes,
            remedies,
            finding.blocks_shutdown,
            finding.is_shared,
            within_grace,
            finding.cause_key or (finding.cause if finding.is_shared else ""),
            finding.culprit,
            finding.behind,
            finding.count,
        )


def warnings_of(diagnosis: Diagnosis) -> list[FindingRecord]:
    """What is not stuck, but worth knowing."""
    pending = [FindingRecord.of(finding, within_grace=True) for finding in diagnosis.pending]
    return pending + [FindingRecord.of(finding) for finding in diagnosis.warnings]


def as_seen_by(record: FindingRecord, actor: Actor) -> FindingRecord:
    shown = tuple(fact for fact in record.evidence if not fact.namespace or actor.sees(fact.namespace))
    return msgspec.structs.replace(record, evidence=shown)
