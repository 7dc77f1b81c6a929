"""How current Refloat's view of each cluster is."""

from dataclasses import dataclass
from datetime import datetime

from console import site
from reconciler import Actor
from reconciler.argo import Kind
from reconciler.models import CLOCK, UNSTORED, Coverage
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
    rows = [entry for entry in Coverage.objects.all() if entry.fresh_at or entry.problem]
    return [_freshness(target, actor.at(target.cluster_id), rows) for target in site.current().targets_for(actor)]


def _freshness(target: Target, actor: Actor, coverages: list[Coverage]) -> Freshness:
    best = []
    for namespace in (namespace for namespace in target.namespaces if not namespace or actor.sees(namespace)):
        rows = [
            coverage
            for coverage in coverages
            if coverage.cluster_id == target.cluster_id and coverage.namespace in ("", namespace)
        ]
        best.append(max(rows, key=lambda row: (row.is_live, bool(row.fresh_at), row.fresh_at), default=None))
    known = list(filter(None, best))
    stale = [coverage for coverage in known if not coverage.is_live]
    return Freshness(
        target.cluster.identity.name,
        is_loading=len(known) < len(best),
        is_stale=bool(stale),
        stale_since=min((coverage.fresh_at for coverage in stale if coverage.fresh_at), default=None),
        problem=next((coverage.problem for coverage in stale if coverage.problem), ""),
        gaps=sorted(
            {
                why
                for coverage in known
                for kind, why in coverage.gaps.items()
                if kind in (Kind.POD, Kind.TASK_RESULT, UNSTORED)
            }
        ),
        clock=next((coverage.gaps[CLOCK] for coverage in known if CLOCK in coverage.gaps), ""),
    )
