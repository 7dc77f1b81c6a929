"""From stored incidents and breakers to the outbox. The write lock is taken only when there is something to write."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import cache

import msgspec
from django.db.models import Exists, OuterRef, Q

from reconciler.alerts.composing import Composer, ending_of
from reconciler.alerts.message import STORM, Message
from reconciler.automation.supervision import roots_of
from reconciler.models import Alert, Breaker, Incident, IncidentQuerySet, Label, Mention, Revision, exclusive
from reconciler.policy.policy import Receiver, Scope
from reconciler.policy.verdicts import Standing
from reconciler.targets.target import Target
from reconciler.utils import clock

MOST_SINGLY = 10
STORM_WINDOW = timedelta(minutes=15)


def raise_alerts(target: Target, context: str | None = None) -> None:
    composer = Composer(target, context)
    _end_what_is_over(target.cluster_id)
    compose = cache(composer.incident)
    for receiver in target.policy.current.receivers:
        _tell_of_breakers(composer, receiver)
        _tell_of_incidents(composer, receiver, compose)


def _tell_of_incidents(composer: Composer, receiver: Receiver, compose: Callable[[Incident], Message]) -> None:
    target = composer.target
    now = clock.now()
    untold = roots_of(target).filter(
        ~Exists(Mention.objects.filter(incident=OuterRef("pk"), receiver=receiver.name)),
        # A person's word counts at once, before the standing has caught up with it.
        Q(muted_until=None) | Q(muted_until__lte=now),
        acknowledged_by="",
        standing__in=(Standing.HELD, Standing.MANUAL),
    )
    if not (incidents := _within(receiver.scope, untold)):
        return
    if len(incidents) <= MOST_SINGLY:
        for incident in incidents:
            compose(incident)  # a large manifest is read before the lock is taken
    with exclusive():
        still = set(untold.values_list("pk", flat=True))
        if not (incidents := [incident for incident in incidents if incident.pk in still]):
            return
        recent = Mention.objects.filter(
            alert__cluster=target.cluster_id, receiver=receiver.name, created_at__gt=now - STORM_WINDOW
        ).exclude(alert__about=STORM, alert__ended_at__isnull=False)
        if (told := recent.count()) + len(incidents) > MOST_SINGLY:
            # Only a storm that still rages is joined, or an old backlog would swallow every later incident.
            recent_summary = recent.filter(alert__about=STORM).select_related("alert").first()
            storm = (
                recent_summary.alert
                if recent_summary
                else _queue(target.cluster_id, receiver.name, composer.storm(incidents, told))
            )
            alerts = [storm] * len(incidents)
        else:
            alerts = [
                _queue(target.cluster_id, receiver.name, compose(incident), workflow_id=incident.workflow_id)
                for incident in incidents
            ]
        Mention.objects.bulk_create(
            Mention(incident=incident, receiver=receiver.name, alert=alert, created_at=now)
            for incident, alert in zip(incidents, alerts, strict=True)
        )


def _tell_of_breakers(composer: Composer, receiver: Receiver) -> None:
    target = composer.target
    scope = receiver.scope
    limits = target.policy.current.breaker
    untold = Breaker.objects.open().filter(cluster=target.cluster_id).exclude(alerts__receiver=receiver.name)
    for breaker in untold if limits.enabled else ():
        if scope.namespaces or scope.selector:
            lately = Q(closed_at=None) | Q(closed_at__gt=breaker.opened_at - limits.window)
            incidents = Incident.objects.filter(lately, cluster=target.cluster_id, kind=breaker.kind)
            is_concerned = bool(_within(scope, incidents.exclude(standing=Standing.IGNORED)))
        else:
            is_concerned = scope.covers(breaker.kind, "", {})
        if is_concerned:
            with exclusive():
                if untold.filter(pk=breaker.pk).exists():
                    _queue(target.cluster_id, receiver.name, composer.breaker(breaker), breaker_id=breaker.pk)


def _end_what_is_over(cluster_id: int) -> None:
    """An incident that was erased or pruned has taken its mentions with it, and so is over too."""
    over = (
        Alert.objects.filter(cluster=cluster_id)
        .unended()
        .filter(
            ~Exists(Mention.objects.filter(alert=OuterRef("pk"), incident__closed_at=None)),
            ~Exists(Breaker.objects.open().filter(pk=OuterRef("breaker"))),
        )
    )
    if over.exists():
        with exclusive():
            for alert in over.order_by("pk"):
                _queue(cluster_id, alert.receiver, ending_of(alert), workflow_id=alert.workflow_id)
                Alert.objects.filter(pk=alert.pk).update(ended_at=clock.now())


def _within(scope: Scope, incidents: IncidentQuerySet) -> Sequence[Incident]:
    found = list(incidents.select_related("workflow").order_by("pk"))
    labels = Label.objects.by_set({incident.workflow.label_set_id for incident in found} if scope.selector else ())
    return [
        incident
        for incident in found
        if scope.covers(incident.kind, incident.namespace, labels[incident.workflow.label_set_id])
    ]


def _queue(cluster_id: int, receiver: str, message: Message, **links: int | None) -> Alert:
    Revision.advance()
    return Alert.objects.create(
        cluster_id=cluster_id,
        receiver=receiver,
        key=message.key,
        event=message.event,
        about=message.about,
        namespace=message.namespace,
        message=msgspec.to_builtins(message),
        created_at=(now := clock.now()),
        next_try_at=now,
        **links,
    )
