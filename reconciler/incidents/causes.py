"""A cause is the open incidents that share a key. Each reader's causes are made only of what that reader may see."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from reconciler import Actor
from reconciler.history.groups import still_failed
from reconciler.incidents.failing import group_key_of
from reconciler.models import Failure, Incident, IncidentQuerySet, Workflow, WorkflowQuerySet
from reconciler.plans import Safety
from reconciler.rules import Category, FindingRecord, RemedyRecord, every_kind
from reconciler.utils import count, listed

_ORDER = {category.value: place for place, category in enumerate(Category)}


class Member(NamedTuple):
    pk: int
    cause_key: str
    category: str
    kind: str
    since: datetime
    is_behind: bool
    workflow_id: int | None
    namespace: str
    acknowledged_by: str

    @classmethod
    def of(cls, incident: Incident) -> "Member":
        return cls._make(getattr(incident, name) for name in cls._fields)


@dataclass(frozen=True)
class Cause:
    members: Sequence[Member]  # the one that speaks for it first
    lead: Incident
    finding: FindingRecord

    @property
    def key(self) -> str:
        return self.lead.cause_key

    @property
    def category(self) -> str:
        return self.lead.category

    @property
    def title(self) -> str:
        """A cause of one run alone is known best by its kind."""
        kind = every_kind().get(self.lead.kind)
        is_named = self.finding.cause_key or self.finding.culprit
        return kind.title if kind and not is_named else self.finding.title

    @property
    def since(self) -> datetime:
        return min(member.since for member in self.members if member.is_behind == self.members[0].is_behind)

    @property
    def runs(self) -> int:
        """Without those that only wait behind them."""
        return self.finding.count if self.category == Category.FAILING else len(_run_ids(self.members))

    @property
    def waiting(self) -> int:
        return len({member.workflow_id for member in self.members} - {None} - _run_ids(self.members))

    @property
    def crons(self) -> int:
        return sum(member.workflow_id is None for member in self.members)

    @property
    def is_of_one(self) -> bool:
        return self.runs + self.waiting + self.crons == 1

    @property
    def extent(self) -> str:
        """Return how much it is about, such as "6 runs, 2 more waiting"."""
        parts = [count(self.runs, "run")] if self.runs else []
        parts += [f"{self.waiting:,} more waiting"] if self.waiting else []
        return ", ".join(parts + ([count(self.crons, "cron")] if self.crons else []))

    @property
    def held_up(self) -> str:
        """Return what waits behind its runs, such as "2 runs and 1 CronWorkflow"."""
        crons = self.crons if self.lead.workflow_id else 0
        return listed(count(size, noun) for size, noun in ((self.waiting, "run"), (crons, "CronWorkflow")) if size)

    @property
    def namespaces(self) -> list[str]:
        return sorted({member.namespace for member in self.members})

    @property
    def acknowledged_by(self) -> str:
        """Nobody, while any part of it has no owner."""
        return self.lead.acknowledged_by if all(member.acknowledged_by for member in self.members) else ""

    @property
    def failure_group(self) -> str:
        return group_key_of(self.lead) if self.category == Category.FAILING else ""

    @property
    def remedy(self) -> RemedyRecord | None:
        """The recommended one."""
        return next(iter(self.finding.remedies), None)

    @property
    def is_repairable(self) -> bool:
        return self.remedy is not None and self.remedy.safety is not Safety.ADVICE


@dataclass(frozen=True)
class CauseRecord:
    """One thing that needs a person. `runs` leaves out those that are only `waiting` behind them."""

    key: str
    category: str
    kind: str
    title: str
    summary: str
    since: datetime
    cluster: str
    namespaces: list[str]
    runs: int
    waiting: int
    crons: int
    standing: str
    acknowledged_by: str
    remedy: RemedyRecord | None
    incident: int  # the one that speaks for it; a remark on it holds for the whole cause
    failure_group: str

    @classmethod
    def of(cls, cause: Cause) -> "CauseRecord":
        lead = cause.lead
        return cls(
            cause.key,
            cause.category,
            lead.kind,
            cause.title,
            cause.finding.summary,
            cause.since,
            lead.cluster.name,
            cause.namespaces,
            cause.runs,
            cause.waiting,
            cause.crons,
            lead.standing,
            cause.acknowledged_by,
            cause.remedy,
            lead.pk,
            cause.failure_group,
        )


def members_by_cause(incidents: IncidentQuerySet) -> list[list[Member]]:
    return by_cause(map(Member._make, incidents.values_list(*Member._fields)))


def by_cause(everyone: Iterable[Member]) -> list[list[Member]]:
    """Return the most urgent first: those that nobody has, then by category, size and age."""
    grouped = defaultdict(list)
    for member in everyone:
        grouped[member.cause_key or member.pk].append(member)
    for members in grouped.values():
        members.sort(key=lambda member: (member.is_behind, _ORDER.get(member.category, 0), member.since, member.pk))
    return sorted(grouped.values(), key=_urgency)


def causes_of(groups: Sequence[Sequence[Member]], actor: Actor) -> list[Cause]:
    leads = Incident.objects.with_subjects().select_related("cluster").in_bulk([members[0].pk for members in groups])
    return [Cause(members, lead, lead.finding_for(actor)) for members in groups if (lead := leads.get(members[0].pk))]


def cause_with(key: str, actor: Actor) -> Cause | None:
    if not (key.isascii() and key.isalnum()):
        return None
    incidents = Incident.objects.visible_to(actor).leading().filter(cause_key=key)
    return next(iter(causes_of(members_by_cause(incidents), actor)), None)


def runs_of(cause: Cause) -> WorkflowQuerySet:
    """Return the runs that an action on the cause is for: not those that only wait behind them."""
    if cause.category == Category.FAILING:
        return still_failed(Failure.objects.filter(key=cause.failure_group).since(cause.since))
    return Workflow.objects.filter(pk__in=_run_ids(cause.members))


def _run_ids(members: Sequence[Member]) -> set[int]:
    return {member.workflow_id for member in members if member.workflow_id and member.is_behind == members[0].is_behind}


def _urgency(members: Sequence[Member]) -> tuple[bool, int, int, datetime, int]:
    is_taken = all(member.acknowledged_by for member in members)
    return is_taken, _ORDER.get(members[0].category, 0), -len(members), members[0].since, members[0].pk
