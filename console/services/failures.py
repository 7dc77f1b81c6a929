"""Groups of failures, for the pages and the API."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.http import Http404

from console import site
from reconciler import Actor
from reconciler.history import learning
from reconciler.history.changes import Comparison, Excerpt, comparison_for, excerpt_for
from reconciler.history.groups import FailureGroup, FailureGroups, groups_of, start_of
from reconciler.models import Failure, FailureQuerySet
from reconciler.policy.authority import NotAllowedError
from reconciler.utils import clock, storable

USUAL_WINDOW = "24h"
_A_MOMENT = timedelta(seconds=5)


@dataclass(frozen=True)
class GroupDetail:
    since: datetime
    bar_seconds: int
    group: FailureGroup
    comparison: Comparison


def groups_for(actor: Actor, window: str, namespace: str, most: int, cluster: str = "", key: str = "") -> FailureGroups:
    given = {"namespace": namespace, "cluster__name": cluster, "key": key}
    failures = Failure.objects.visible_to(actor).filter(
        **{name: storable(value, 254) for name, value in given.items() if value}
    )
    return groups_of(failures, start_of(window, now := _now()), now, most)


def failures_in(actor: Actor, key: str, window: str) -> FailureQuerySet:
    return Failure.objects.visible_to(actor).filter(key=storable(key, 17)).since(start_of(window, _now()))


def detail_for(actor: Actor, key: str, window: str) -> GroupDetail:
    failures = Failure.objects.visible_to(actor).filter(key=storable(key, 17))
    newest = failures.order_by("-failed_at").first()
    since = start_of(window, now := _now())
    # An old link still shows the group, up to its last failure.
    found = groups_of(failures, min(since, newest.time), now) if newest else None
    if not (newest and found and found.groups):
        raise Http404
    return GroupDetail(found.since, found.bar_seconds, found.groups[0], comparison_for(key))


def log_of(actor: Actor, key: str) -> Excerpt | None:
    """None when no pod is left and no log was kept. Apart from the rest, since it may have to ask the cluster."""
    if not (failure := Failure.objects.visible_to(actor).filter(key=storable(key, 17)).first()):
        raise Http404
    if not actor.at(failure.cluster_id).reads_logs(failure.namespace):
        raise NotAllowedError(f"You may not read logs in namespace {failure.namespace}.")
    return excerpt_for(key, {target.cluster_id: target.cluster for target in site.current().targets})


def is_still_reading(actor: Actor, since: datetime) -> bool:
    """Whether finished runs of that time have waited for more than a moment to be grouped."""
    return learning.unlearnt(since).visible_to(actor).filter(stored_at__lt=clock.now() - _A_MOMENT).exists()


def _now() -> datetime:
    """Return the end of this minute, so that a live page's bars do not shift at every painting."""
    return clock.now().replace(second=0, microsecond=0) + timedelta(minutes=1)
