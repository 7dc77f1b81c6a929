"""What every page shows around its content."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from console import site
from console.access.identity import name_from_proxy
from console.access.middleware import actor_of
from console.live.regions import Region, region
from reconciler.actors import Actor
from reconciler.argo.objects.kinds import Kind
from reconciler.models import Breaker, Coverage, Incident, Pause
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


def context(request: HttpRequest) -> dict[str, Any]:
    if not getattr(request, "user", None) or not request.user.is_authenticated:
        return {}
    here, actor = site.current(), actor_of(request)
    return {
        "site": here,
        "actor": actor,
        "clusters_shown": [target.cluster.identity for target in here.targets_for(actor)],
        "is_from_proxy": bool(name_from_proxy(request)),
        "chrome": SimpleLazyObject(lambda: regions(actor)),  # a fragment has no use for it
    }


def regions(actor: Actor) -> dict[str, Region]:
    here = site.current()
    stuck = Incident.objects.visible_to(actor).filter(cluster__in=here.cluster_ids).roots().loud().count()
    opened = Breaker.objects.visible_to(actor).open().filter(cluster__in=here.cluster_ids).order_by("pk")
    kinds = list(dict.fromkeys(opened.values_list("kind", flat=True)))
    brakes = {"pause": Pause.objects.current(), "kinds": kinds, "has_bad_policy": bool(here.policy.problem)}
    drawn = (
        region("stuck_count", "parts/stuck_count.html", {"stuck": stuck}, "span"),
        region("freshness", "parts/freshness.html", {"clusters": freshness_for(actor), "notice": actor.notice}),
        region("brakes", "automation/banner.html", brakes),
    )
    return {each.id: each for each in drawn}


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
