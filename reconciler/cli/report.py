"""The report that `diagnose` and `reconcile` print."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING

import msgspec

from reconciler.argo import Cron, CronCase, Inventory, Json, Kind, Workflow
from reconciler.cli.terminal import is_terminal, print_table, say
from reconciler.plans import Safety, timestamp
from reconciler.policy.verdicts import QUIET
from reconciler.rules import Diagnosis, FindingRecord, Grace, warnings_of
from reconciler.rules.crons import diagnose_cron
from reconciler.utils import count, format_duration, listed

if TYPE_CHECKING:
    from reconciler.cluster.interface import Cluster

_EXPLAINED_ON_A_TERMINAL = 5
_MOST_UNKNOWNS = 10


@dataclass(frozen=True)
class Subject:
    """A run, or with an empty `workflow` a CronWorkflow."""

    namespace: str
    workflow: str
    cron: str
    uid: str
    is_cron: bool = field(default=False, compare=False)

    @classmethod
    def of(cls, subject: Workflow | Cron) -> "Subject":
        meta = subject.meta
        if isinstance(subject, Workflow):
            return cls(meta.namespace, meta.name, subject.cron, meta.uid)
        return cls(meta.namespace, "", meta.name, meta.uid, is_cron=True)

    @property
    def full_name(self) -> str:
        return "/".join(filter(None, (self.namespace, self.cron if self.is_cron else self.workflow)))


Entry = tuple[Subject, FindingRecord]


@dataclass
class Report:
    now: datetime
    examined: int = 0
    findings: list[Entry] = field(default_factory=list)
    warnings: list[Entry] = field(default_factory=list)
    unknowns: list[tuple[Subject, tuple[str, ...]]] = field(default_factory=list)  # neither stuck nor shown healthy
    notes: list[str] = field(default_factory=list)  # what could not be seen or read
    faults: int = 0
    flags: tuple[str, ...] = ()  # what a `repair` command needs in order to see the same
    unverified: int = 0  # repairs; once written, a run may match no rule although it has not moved
    quiet: list[Entry] = field(default_factory=list)  # muted or ignored
    verdicts: Mapping[str, tuple[str, str]] | None = None  # the policy's standing and sentence, by UID

    @classmethod
    def of(
        cls, now: datetime, notes: list[str], diagnoses: list[Diagnosis], crons: list[CronCase], grace: Grace
    ) -> "Report":
        report = cls(now, sum(not diagnosis.case.workflow.is_gone for diagnosis in diagnoses), notes=notes)
        report.add(diagnoses)
        report.add_crons(crons, grace if isinstance(grace, timedelta) else None)
        return report

    def add(self, diagnoses: Iterable[Diagnosis]) -> None:
        for diagnosis in diagnoses:
            workflow = Subject.of(diagnosis.case.workflow)
            if diagnosis.faults:
                self.faults += 1
                self.notes += [f"{workflow.full_name} was not fully diagnosed. {line}" for line in diagnosis.unknowns]
            if not diagnosis.stuck and (unknowns := diagnosis.unknowns):
                self.unknowns.append((workflow, unknowns))
            self.findings += [(workflow, FindingRecord.of(finding)) for finding in diagnosis.stuck]
            self.warnings += [(workflow, record) for record in warnings_of(diagnosis)]

    def add_crons(self, cases: Iterable[CronCase], grace: timedelta | None) -> None:
        for case in cases:
            if finding := diagnose_cron(case, self.now, grace):
                self.add_cron(Subject.of(case.cron), FindingRecord.of(finding), finding.is_warning)

    def add_cron(self, cron: Subject, finding: FindingRecord, is_warning: bool = False) -> None:
        """One that a stuck run holds has been reported with that run."""
        if not (finding.behind and any(subject.uid == finding.behind for subject, _ in self.findings)):
            (self.warnings if is_warning else self.findings).append((cron, finding))

    def weigh(self, verdicts: Mapping[str, tuple[str, str]]) -> None:
        quiet = {uid for uid, (standing, _) in verdicts.items() if standing in QUIET}
        self.verdicts = verdicts
        self.quiet = [finding for finding in self.findings if finding[0].uid in quiet]
        self.findings = [finding for finding in self.findings if finding[0].uid not in quiet]

    def as_json(self) -> Json:
        findings = list(map(self._with_verdict, self.findings))
        warnings = list(map(_as_json, self.warnings))
        report = {"examined": self.examined, "findings": findings, "warnings": warnings, "notes": self.notes}
        report["cannot_tell"] = [
            {"namespace": workflow.namespace, "workflow": workflow.workflow, "uid": workflow.uid, "missing": missing}
            for workflow, missing in self.unknowns
        ]
        return report if self.verdicts is None else report | {"quiet": list(map(self._with_verdict, self.quiet))}

    @classmethod
    def from_json(cls, report: Json, now: datetime) -> "Report":
        unknowns = [
            (Subject(entry["namespace"], entry["workflow"], "", entry["uid"]), tuple(entry["missing"]))
            for entry in report["cannot_tell"]
        ]
        findings, warnings = (list(map(_from_json, report[key])) for key in ("findings", "warnings"))
        return cls(now, report["examined"], findings, warnings, unknowns, report["notes"])

    def print_findings(self) -> None:
        """Runs with one cause are explained once."""
        causes = defaultdict[object, list[Entry]](list)
        for place, (subject, finding) in enumerate(self.findings):
            causes[(finding.kind, finding.cause_key) if finding.cause_key else place].append((subject, finding))
        if is_terminal() and causes:
            print_table(("Workflow", "Kind", "Stuck for", "Remedy"), [self._row(*entry) for entry in self.findings])
            say()
            if len(causes) > _EXPLAINED_ON_A_TERMINAL:
                return
        for first, *others in causes.values():
            self._explain(*first, [subject.full_name for subject, _ in others])

    def print_warnings(self) -> None:
        for workflow, warning in self.warnings:
            say(f"Warning: {workflow.full_name}: {warning.kind}: {warning.summary}", "yellow")

    def print_unknowns(self) -> None:
        for workflow, missing in self.unknowns[:_MOST_UNKNOWNS]:
            say(f"Cannot tell: {workflow.full_name}: {' '.join(missing)}", "yellow")
        if len(self.unknowns) > _MOST_UNKNOWNS:
            say(f"Cannot tell for {len(self.unknowns) - _MOST_UNKNOWNS:,} more; -o json lists them all.", "yellow")

    def summary(self) -> str:
        stuck = len({subject for subject, _ in self.findings if not subject.is_cron})
        stopped = sum(subject.is_cron for subject, _ in self.findings)
        quiet = len({subject.uid for subject, _ in self.quiet})
        parts = [f"{stuck:,} stuck"] if stuck else []
        if stopped:
            parts.append(f"{count(stopped, 'CronWorkflow')} starting no runs")
        if self.unverified:
            parts.append(f"{count(self.unverified, 'repair')} not seen to work")
        if self.unknowns:
            parts.append(f"cannot tell for {len(self.unknowns):,}")
        verdict = ", ".join(parts) or ("nothing found in what could be seen" if self.notes else "nothing is stuck")
        if quiet:
            verdict += f"{', and' if parts else ' but'} {quiet:,} muted or ignored"
        return f"Examined {count(self.examined, 'workflow')}: {verdict}."

    def _with_verdict(self, entry: Entry) -> Json:
        if self.verdicts is None:
            return _as_json(entry)
        standing, verdict = self.verdicts.get(entry[0].uid, ("", ""))
        return _as_json(entry) | {"standing": standing, "verdict": verdict}

    def _row(self, workflow: Subject, finding: FindingRecord) -> tuple[str, ...]:
        remedy = f"{finding.remedies[0].name} ({finding.remedies[0].safety})" if finding.remedies else ""
        kind = finding.kind if finding.certainty == "confirmed" else f"{finding.kind} (likely)"
        return workflow.full_name, kind, format_duration(self.now - finding.since), remedy

    def _explain(self, workflow: Subject, finding: FindingRecord, alike: list[str]) -> None:
        age = format_duration(self.now - finding.since)
        say(f"{workflow.full_name}: {finding.kind} ({finding.certainty}), stuck for {age}", "bold red")
        say(f"  {finding.summary}")
        for evidence in finding.evidence:
            say(f"  - {evidence.text}")
        if alike:
            say(f"  The same cause holds {len(alike):,} more: {listed(alike, most=len(alike))}.")
        if self.verdicts and workflow.uid in self.verdicts:
            say(f"  {self.verdicts[workflow.uid][1]}", "yellow")
        for remedy in finding.remedies:
            say(f"  Remedy ({remedy.safety}): {remedy.title}", "bold")
            for line in remedy.effects if remedy.safety is Safety.ADVICE else remedy.costs:
                say(f"    {line}")
            if remedy.safety is not Safety.ADVICE:
                command = ["refloat", "repair", workflow.full_name, "--remedy", remedy.name, *self.flags]
                say(f"    $ {shlex.join(command)}", "cyan")
        say()


def notes_on(inventory: Inventory, gaps: Mapping[Kind, str], cluster: "Cluster") -> list[str]:
    """What was missing from a cluster's picture. Templates and crons matter only to the findings that mention them."""
    notes = [f"Findings may be missed. {gaps[kind]}" for kind in (Kind.POD, Kind.TASK_RESULT) if kind in gaps]
    unreadable = {
        (Kind.WORKFLOW, name): workflow.problem for name, workflow in inventory.workflows.items() if workflow.problem
    }
    for (kind, name), problem in (unreadable | inventory.unreadable).items():
        notes.append(f"{kind} {'/'.join(filter(None, name))} cannot be read ({problem}).")
    from reconciler.cluster.offloading import why_nodes_are_unknown  # `diagnose FILE` has no need of it

    return notes + notes_on_nodes(inventory.workflows.values(), partial(why_nodes_are_unknown, cluster))


def notes_on_nodes(workflows: Iterable[Workflow], why: Callable[[str], str]) -> list[str]:
    """One note for each reason, by UID, why offloaded nodes were not seen."""
    names = defaultdict(list)
    for workflow in workflows:
        if workflow.is_offloaded and not workflow.nodes_known:
            names[why(workflow.meta.uid)].append(workflow.full_name)
    return [f"The offloaded nodes of {listed(affected)} were not seen. {reason}" for reason, affected in names.items()]


def repair_flags(context: str | None, has_grace: bool) -> tuple[str, ...]:
    return (*(("--context", context) if context else ()), *(("--grace", "0s") if has_grace else ()))


def _as_json(entry: Entry) -> Json:
    workflow, finding = entry
    return {
        "namespace": workflow.namespace,
        "workflow": workflow.workflow,
        "cron": workflow.cron,
        "uid": workflow.uid,
        "kind": finding.kind,
        "certainty": finding.certainty,
        "since": timestamp(finding.since),
        "cause": finding.cause,
        "cause_key": finding.cause_key,
        "summary": finding.summary,
        "evidence": [fact.text for fact in finding.evidence],
        "nodes": finding.nodes,
        "remedies": msgspec.to_builtins(finding.remedies),
    }


def _from_json(entry: Json) -> Entry:
    subject = Subject(entry["namespace"], entry["workflow"], entry["cron"], entry["uid"], is_cron=not entry["workflow"])
    return subject, msgspec.convert(entry | {"evidence": [{"text": text} for text in entry["evidence"]]}, FindingRecord)
