"""What every page shows around its content."""

from typing import Any

from django.http import HttpRequest

from console import site
from console.live.regions import Region, actor_of, region
from reconciler.actors import Actor
from reconciler.argo.kinds import Kind
from reconciler.models import Breaker, Coverage, Incident, Pause


def context(request: HttpRequest) -> dict[str, Any]:
    if not getattr(request, "user", None) or not request.user.is_authenticated:
        return {}
    return {"site": site.current(), "chrome": regions(actor_of(request))}


def regions(actor: Actor) -> dict[str, Region]:
    target = site.current().target
    stuck = Incident.objects.visible_to(actor).filter(cluster=target.cluster_id).roots().loud().count()
    kinds = Breaker.objects.open().filter(cluster=target.cluster_id).order_by("pk").values_list("kind", flat=True)
    brakes = {"pause": Pause.objects.current(), "kinds": kinds, "has_bad_policy": target.policy.problem}
    drawn = (
        region("stuck_count", "parts/stuck_count.html", {"stuck": stuck}, "span"),
        region("freshness", "parts/freshness.html", freshness()),
        region("brakes", "automation/banner.html", brakes),
    )
    return {each.id: each for each in drawn}


def freshness() -> dict[str, Any]:
    """The state of the least fresh of the served namespaces."""
    target = site.current().target
    best = []
    for namespace in target.namespaces:
        rows = [each for each in Coverage.objects.of(target.cluster_id, namespace) if each.fresh_at or each.problem]
        best.append(max(rows, key=lambda each: (each.is_live, bool(each.fresh_at), each.fresh_at), default=None))
    known = list(filter(None, best))
    stale = [each for each in known if not each.is_live]
    return {
        "is_loading": len(known) < len(best),
        "is_stale": bool(stale),
        "since": min((each.fresh_at for each in stale if each.fresh_at), default=None),
        "problem": next((each.problem for each in stale if each.problem), ""),
        "gaps": sorted(
            {why for each in known for kind, why in each.gaps.items() if kind in (Kind.POD, Kind.TASK_RESULT)}
        ),
    }
