"""How current Refloat's view of each cluster is."""

from dataclasses import dataclass
from datetime import datetime

from console import site
from reconciler.actors import Actor
from reconciler.argo.objects.kinds import Kind
from reconciler.models import Coverage
from reconciler.models.cluster import CLOCK, UNSTORED
from reconciler.targets.target import Target


@dataclass(frozen=True)
class Freshness:
    """Of the least fresh of a cluster's served namespaces. These fields are the keys of its JSON."""

    name: str
    is_loading: bool
    is_stale: bool
    stale_since: datetime | None
    problem: str
    gaps: list[str]
    clock: str


def freshness_for(actor: Actor) -> list[Freshness]:
    rows = [each for each in Coverage.objects.all() if each.fresh_at or each.problem]
    return [_freshness(target, actor.at(target.cluster_id), rows) for target in site.current().targets_for(actor)]


def _freshness(target: Target, actor: Actor, coverages: list[Coverage]) -> Freshness:
    best = []
    for namespace in (each for each in target.namespaces if not each or actor.sees(each)):
        rows = [
            each for each in coverages if each.cluster_id == target.cluster_id and each.namespace in ("", namespace)
        ]
        best.append(max(rows, key=lambda each: (each.is_live, bool(each.fresh_at), each.fresh_at), default=None))
    known = list(filter(None, best))
    stale = [each for each in known if not each.is_live]
    return Freshness(
        target.cluster.identity.name,
        is_loading=len(known) < len(best),
        is_stale=bool(stale),
        stale_since=min((each.fresh_at for each in stale if each.fresh_at), default=None),
        problem=next((each.problem for each in stale if each.problem), ""),
        gaps=sorted(
            {why for each in known for kind, why in each.gaps.items() if kind in (Kind.POD, Kind.TASK_RESULT, UNSTORED)}
        ),
        clock=next((each.gaps[CLOCK] for each in known if CLOCK in each.gaps), ""),
    )
