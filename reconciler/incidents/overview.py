"""What needs a person, as `refloat incident` shows it. These fields are the keys of its JSON."""

import re
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q

from reconciler import Actor, RefloatError
from reconciler.incidents.causes import CauseRecord, causes_of, members_by_cause
from reconciler.models import Incident, Remark
from reconciler.utils import listed


@dataclass(frozen=True)
class RemarkRecord:
    actor: str
    what: str
    text: str
    until: datetime | None
    created_at: datetime

    @classmethod
    def of(cls, remark: Remark) -> "RemarkRecord":
        return cls(remark.actor, remark.what, remark.text, remark.until, remark.created_at)

    def __str__(self) -> str:
        return f"{self.actor} {Remark.What(self.what).label}"


@dataclass(frozen=True)
class IncidentRecord:
    cluster: str
    namespace: str
    workflow: str  # or the CronWorkflow
    id: int
    kind: str
    cause_key: str
    since: datetime
    standing: str
    verdict: str
    verdict_until: datetime | None
    acknowledged_by: str
    muted_until: datetime | None
    remarks: list[RemarkRecord]

    @classmethod
    def of(cls, incident: Incident) -> "IncidentRecord":
        own = (
            "id",
            "kind",
            "cause_key",
            "since",
            "standing",
            "verdict",
            "verdict_until",
            "acknowledged_by",
            "muted_until",
        )
        return cls(
            incident.cluster.name,
            incident.namespace,
            incident.subject.name,
            remarks=list(map(RemarkRecord.of, incident.remarks.all())),
            **{name: getattr(incident, name) for name in own},
        )


@dataclass(frozen=True)
class CauseStory:
    cause: CauseRecord
    extent: str
    lead: IncidentRecord


@dataclass(frozen=True)
class Overview:
    incidents: list[IncidentRecord]  # the root cause of each stuck run
    causes: list[CauseStory]  # muted and ignored ones too


def overview_for(actor: Actor) -> Overview:
    visible = Incident.objects.visible_to(actor)
    roots = visible.roots().select_related("workflow", "cluster").prefetch_related("remarks").order_by("since", "pk")
    causes = causes_of(members_by_cause(visible.leading()), actor)
    stories = [CauseStory(CauseRecord.of(cause), cause.extent, IncidentRecord.of(cause.lead)) for cause in causes]
    return Overview(list(map(IncidentRecord.of, roots)), stories)


def named_by(written: str) -> Q:
    """Read NAMESPACE/NAME of a run or a CronWorkflow, or else the key of a cause."""
    namespace, _, name = written.partition("/")
    if re.fullmatch("[0-9a-f]{16}", written):
        return Q(cause_key=written)
    if not (namespace and name and written.isprintable()):
        raise RefloatError(f"{written!r} is not a workflow's name; write NAMESPACE/NAME.")
    return Q(Q(workflow__name=name) | Q(cron__name=name), namespace=namespace)


def incident_named(actor: Actor, written: str, cluster: str | None) -> Incident:
    roots = Incident.objects.visible_to(actor).leading().filter(named_by(written)).select_related("cluster")
    found = [root for root in roots.order_by("is_behind", "-pk") if cluster in (None, root.cluster.name)]
    if not found:
        raise RefloatError(f"{written} has no open incident; `refloat incident list` shows those that do.")
    if len({incident.cluster_id for incident in found}) > 1:
        raise RefloatError(
            f"It is stuck in {listed(incident.cluster.name for incident in found)}; name one with --cluster."
        )
    return found[0]
