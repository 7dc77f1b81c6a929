"""From stored incidents and breakers to the outbox. The write lock is taken only when there is something to write."""

from collections.abc import Sequence
from datetime import timedelta

import msgspec
from django.db.models import Exists, OuterRef, Q

from reconciler import Actor, Door
from reconciler.alerts.composing import Composer, ending_of
from reconciler.alerts.message import BREAKER, INCIDENT, STORM, Message
from reconciler.automation.supervision import labels_of, leading_of
from reconciler.incidents.causes import Cause, Member, by_cause, causes_of, members_by_cause
from reconciler.incidents.failing import group_key_of, newest_of
from reconciler.models import Alert, Breaker, Failure, Incident, IncidentQuerySet, Mention, Revision, exclusive
from reconciler.policy.policy import Receiver, Scope
from reconciler.policy.verdicts import Standing
from reconciler.rules import Category
from reconciler.targets.target import Target
from reconciler.utils import clock

MOST_SINGLY = 10
STORM_WINDOW = timedelta(minutes=15)
BETWEEN_UPDATES = timedelta(minutes=5)
_NEEDS_A_PERSON = Q(acknowledged_by="", standing__in=(Standing.HELD, Standing.MANUAL))
_REFLOAT = Actor("alerts", Door.UNATTENDED)


def raise_alerts(target: Target, context: str | None = None) -> None:
    composer = Composer(target, context)
    receivers = target.policy.current.receivers
    # First, so that a cause whose last incident closes as another opens is not resolved and told again.
    for receiver in receivers:
        _join_open_alerts(target, receiver)
    _end_what_is_over(target.cluster_id)
    for receiver in receivers:
        _tell_of_breakers(composer, receiver)
        _tell_of_causes(composer, receiver)


def update_alerts(target: Target, context: str | None = None) -> None:
    """Send an alert again when its cause has doubled, or has turned from late to stuck."""
    names = [receiver.name for receiver in target.policy.current.receivers]
    alerts = Alert.objects.filter(cluster=target.cluster_id, receiver__in=names).exclude(about__in=(STORM, BREAKER))
    for alert in alerts.unended().filter(created_at__lt=clock.now() - BETWEEN_UPDATES):
        latest = alerts.filter(key=alert.key, receiver=alert.receiver).latest("pk")
        members = Incident.objects.leading().filter(_NEEDS_A_PERSON, mentions__alert=alert)
        if latest.created_at > clock.now() - BETWEEN_UPDATES or not (causes := _causes_of(members)):
            continue
        told = msgspec.convert(latest.message, Message)
        has_worsened = causes[0].category == Category.STUCK and told.about != INCIDENT
        if has_worsened or (causes[0].runs or causes[0].crons) >= 2 * told.count:
            message = Composer(target, context).cause(causes[0])
            message = msgspec.structs.replace(message, key=alert.key, update=told.update + 1)
            with exclusive():
                if not alerts.filter(key=alert.key, receiver=alert.receiver, pk__gt=latest.pk).exists():
                    _queue(target.cluster_id, alert.receiver, message, workflow_id=causes[0].lead.workflow_id)


def _untold(target: Target, receiver: Receiver) -> IncidentQuerySet:
    untold = leading_of(target).filter(~Exists(Mention.objects.filter(incident=OuterRef("pk"), receiver=receiver.name)))
    # An approval is somebody's ordinary work, so only a receiver that asks for them is told.
    return untold if receiver.scope.kinds else untold.exclude(category=Category.APPROVAL)


def _join_open_alerts(target: Target, receiver: Receiver) -> None:
    told = Mention.objects.filter(receiver=receiver.name, alert__cluster=target.cluster_id, alert__ended_at=None)
    joiners = _untold(target, receiver).filter(cause_key__in=told.values("incident__cause_key")).exclude(cause_key="")
    if not (incidents := _within(receiver.scope, joiners.exclude(standing=Standing.IGNORED))):
        return
    with exclusive():
        at = clock.now() - STORM_WINDOW  # joining what is already told counts towards no storm
        alerts = dict(told.order_by("alert").values_list("incident__cause_key", "alert").distinct())
        mentions = (
            Mention(incident=incident, receiver=receiver.name, alert_id=alerts[incident.cause_key], created_at=at)
            for incident in incidents
            if incident.cause_key in alerts
        )
        Mention.objects.bulk_create(mentions, ignore_conflicts=True)


def _tell_of_causes(composer: Composer, receiver: Receiver) -> None:
    target = composer.target
    now = clock.now()
    in_repair = leading_of(target).filter(standing=Standing.DUE, is_behind=False).values("cause_key")
    untold = (
        _untold(target, receiver)
        # A person's word counts at once, before the standing has caught up with it.
        .filter(_NEEDS_A_PERSON, Q(muted_until=None) | Q(muted_until__lte=now))
        .exclude(is_behind=True, cause_key__in=in_repair)
    )
    if not (incidents := _within(receiver.scope, untold)):
        return
    groups = by_cause(map(Member.of, incidents))
    # A large manifest is read before the lock is taken.
    causes = causes_of(groups, _REFLOAT) if len(groups) <= MOST_SINGLY else []
    messages = {cause.lead.pk: composer.cause(cause) for cause in causes}
    with exclusive():
        still = set(untold.values_list("pk", flat=True))
        if not (groups := [members for members in groups if all(member.pk in still for member in members)]):
            return
        recent = Mention.objects.filter(
            alert__cluster=target.cluster_id, receiver=receiver.name, created_at__gt=now - STORM_WINDOW
        ).exclude(alert__about=STORM, alert__ended_at__isnull=False)
        told = recent.values("incident__cause_key").distinct().count()
        if told + len(groups) > MOST_SINGLY or not messages:
            # Only a storm that still rages is joined, or an old backlog would swallow every later incident.
            summary = recent.filter(alert__about=STORM).select_related("alert").first()
            storm = (
                summary.alert if summary else _queue(target.cluster_id, receiver.name, composer.storm(incidents, told))
            )
            alerts = [storm] * len(groups)
        else:
            alerts = [
                _queue(target.cluster_id, receiver.name, messages[lead.pk], workflow_id=lead.workflow_id)
                for lead, *_ in groups
            ]
        Mention.objects.bulk_create(
            Mention(incident_id=member.pk, receiver=receiver.name, alert=alert, created_at=now)
            for members, alert in zip(groups, alerts, strict=True)
            for member in members
        )


def _causes_of(incidents: IncidentQuerySet) -> list[Cause]:
    return causes_of(members_by_cause(incidents)[:1], _REFLOAT)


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
    found = list(incidents.with_subjects().order_by("pk"))
    labels = labels_of(found) if scope.selector else [{}] * len(found)
    return [
        incident
        for incident, own in zip(found, labels, strict=True)
        if scope.covers(incident.kind, incident.namespace, own) or _covers_a_failure(scope, incident)
    ]


def _covers_a_failure(scope: Scope, incident: Incident) -> bool:
    """One incident stands for all the runs of a group, whose labels can differ."""
    if not scope.selector or incident.category != Category.FAILING:
        return False
    failures = Failure.objects.filter(key=group_key_of(incident)).since(incident.since)
    return any(scope.covers(incident.kind, incident.namespace, labels) for _, labels in newest_of(failures))


def _queue(cluster_id: int, receiver: str, message: Message, **links: int | None) -> Alert:
    Revision.advance()
    return Alert.objects.create(
        cluster_id=cluster_id,
        receiver=receiver,
        key=message.key,
        event=f"update {message.update}" if message.update else message.event,
        about=message.about,
        namespace=message.namespace,
        message=msgspec.to_builtins(message),
        created_at=(now := clock.now()),
        next_try_at=now,
        **links,
    )
