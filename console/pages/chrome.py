"""What every page shows around its content."""

from collections.abc import Mapping
from typing import Any

from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from console import site
from console.access import identity, middleware
from console.live.regions import PAINTERS, Picture, Region, region
from console.services.freshness import freshness_for
from reconciler import Actor
from reconciler.models import Breaker, Incident, Pause


def context(request: HttpRequest) -> dict[str, Any]:
    if not getattr(request, "user", None) or not request.user.is_authenticated:
        return {}
    here = site.current()
    actor = middleware.actor_of(request)
    return {
        "site": here,
        "actor": actor,
        "is_live": bool(request.resolver_match and request.resolver_match.url_name in PAINTERS),
        "clusters_shown": [target.cluster.identity for target in here.targets_for(actor)],
        "is_from_proxy": bool(identity.name_from_proxy(request)),
        "chrome": SimpleLazyObject(lambda: regions(actor)),  # a fragment has no use for it
    }


def regions(actor: Actor) -> Mapping[str, Region]:
    here = site.current()
    incidents = Incident.objects.visible_to(actor).filter(cluster__in=here.cluster_ids).leading().loud()
    stuck = incidents.values("cause_key").distinct().count()
    opened = Breaker.objects.visible_to(actor).open().filter(cluster__in=here.cluster_ids).order_by("pk")
    kinds = list(dict.fromkeys(opened.values_list("kind", flat=True)))
    brakes = {"pause": Pause.objects.current(), "kinds": kinds, "has_bad_policy": bool(here.policy.problem)}
    return Picture.of(
        region("stuck_count", "parts/stuck_count.html", {"stuck": stuck}, "span"),
        region("freshness", "parts/freshness.html", {"clusters": freshness_for(actor), "notice": actor.notice}),
        region("brakes", "automation/banner.html", brakes),
    ).regions
