"""Diagnosis: the catalogue of rules, and what a rule is written with."""

from reconciler.rules.archived import archived_case, diagnose_archived
from reconciler.rules.descriptions import every_kind
from reconciler.rules.diagnosis import Diagnosis, Grace, diagnose, diagnose_all, diagnose_together, still_stuck
from reconciler.rules.finding import CONTROLLER_DOWN, Evidence, Finding, evidence
from reconciler.rules.records import FindingRecord, RemedyRecord, as_seen_by, warnings_of
from reconciler.rules.rule import ANY_KIND, Category, catalogue, rule, stuck_kinds

__all__ = [
    "ANY_KIND",
    "CONTROLLER_DOWN",
    "Category",
    "Diagnosis",
    "Evidence",
    "Finding",
    "FindingRecord",
    "Grace",
    "RemedyRecord",
    "archived_case",
    "as_seen_by",
    "catalogue",
    "diagnose",
    "diagnose_all",
    "diagnose_archived",
    "diagnose_together",
    "every_kind",
    "evidence",
    "rule",
    "still_stuck",
    "stuck_kinds",
    "warnings_of",
]
