"""Delivering what is queued, and forgetting what was delivered long ago."""

from collections.abc import Callable, Collection
from datetime import timedelta

import msgspec
from django.db.models import Exists, OuterRef, Q

from reconciler.alerts.message import ENDED, Message
from reconciler.alerts.receivers import send
from reconciler.models import Alert, AlertQuerySet, Revision, exclusive
from reconciler.policy.policy import Receiver
from reconciler.utils import clock

CLAIM = timedelta(minutes=1)
FIRST_WAIT = timedelta(seconds=5)
LONGEST_WAIT = timedelta(minutes=5)
KEPT = timedelta(days=7)


def due(cluster_id: int) -> AlertQuerySet:
    """The messages of one alert go out in order, or a late update would open again what has been resolved."""
    waiting = Alert.objects.filter(cluster=cluster_id).waiting()
    earlier = waiting.filter(key=OuterRef("key"), receiver=OuterRef("receiver"), pk__lt=OuterRef("pk"))
    return waiting.filter(~Exists(earlier), next_try_at__lte=clock.now())


def deliver(cluster_id: int, receiver: Receiver, may_go_on: Callable[[], bool]) -> str:
    """Try each due alert once, the oldest first; one that is refused holds up no other. Returns the last error."""
    last = 0
    error = ""
    while may_go_on() and (alert := _claim(cluster_id, receiver.name, after=last)):
        last = alert.pk
        answer = send(receiver, msgspec.convert(alert.message, Message))
        with exclusive():
            row = Alert.objects.filter(pk=alert.pk).waiting()
            now = clock.now()
            if answer.is_taken:
                row.update(sent_at=now, error="")
            else:
                wait = min(FIRST_WAIT * 2 ** min(alert.attempts, 20), LONGEST_WAIT)
                row.update(error=(error := answer.text), next_try_at=now + wait)
            if answer.retry_after:  # the limit is the receiver's, so its other alerts wait too
                until = now + answer.retry_after
                Alert.objects.filter(receiver=receiver.name, next_try_at__lt=until).waiting().update(next_try_at=until)
            Revision.advance()
    return error


def prune(cluster_id: int, receivers: Collection[str]) -> None:
    """An opening goes only with its ending, since it is what keeps an incident from being told twice."""
    alerts = Alert.objects.filter(cluster=cluster_id)
    cutoff = clock.now() - KEPT
    is_abandoned = Q(sent_at=None, next_try_at__lt=cutoff) & ~Q(receiver__in=receivers)
    endings = alerts.filter(Q(sent_at__lt=cutoff) | is_abandoned, event=ENDED)
    old = alerts.filter(Exists(endings.filter(key=OuterRef("key"), receiver=OuterRef("receiver"))))
    old |= alerts.filter(is_abandoned).exclude(event=ENDED)
    if old.exists():
        with exclusive():
            Alert.objects.filter(pk__in=list(old.values_list("pk", flat=True))).delete()


def _claim(cluster_id: int, receiver: str, after: int) -> Alert | None:
    with exclusive():
        if alert := due(cluster_id).filter(receiver=receiver, pk__gt=after).order_by("pk").first():
            now = clock.now()
            Alert.objects.filter(pk=alert.pk).update(attempts=alert.attempts + 1, tried_at=now, next_try_at=now + CLAIM)
    return alert
