"""Putting each open incident to the policy, and storing the verdict for pages, alerts and metrics to read."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

import msgspec
from django.db.models import Count, Min, Q

from reconciler.argo import keys
from reconciler.automation import breakers
from reconciler.incidents import grouping
from reconciler.models import (
    Action,
    Breaker,
    Coverage,
    Incident,
    IncidentQuerySet,
    Label,
    Pause,
    Revision,
    Workflow,
    exclusive,
)
from reconciler.policy.verdicts import (
    HOUR,
    Attempt,
    Conditions,
    OpenBreaker,
    Standing,
    Subject,
    Verdict,
    decide,
    permitted_remedy,
)
from reconciler.rules import FindingRecord, catalogue
from reconciler.targets.target import Target
from reconciler.utils import clock

OVERDUE = timedelta(minutes=15)
_A_DAEMONS_PROMISE = timedelta(minutes=1)
_BETWEEN_REVIEWS = timedelta(seconds=10)  # time alone ends a back-off, a mute or a cool-down
_LONGEST_BETWEEN_REVIEWS = timedelta(minutes=2)
_REVIEWED_AT_ONCE = 100
STALE = "Refloat's view of the cluster is stale."


def supervise(target: Target, is_stale: bool = False) -> list[tuple[Incident, str]]:
    """Returns the incidents that may be repaired now, each with its remedy, in the order to take them."""
    incidents = list(leading_of(target))
    grouping.regroup(incidents, target.cluster.identity.key)
    subjects = subjects_of(incidents)
    now = clock.now()
    if not is_stale:  # it would count as a look, and a storm during the outage as an old backlog
        _review_breakers(target, subjects, now)
    conditions = conditions_of(target, now)
    if is_stale:
        conditions = replace(conditions, obstacle=conditions.obstacle or STALE)
    due = []
    changed = []
    for incident, subject in zip(incidents, subjects, strict=True):
        verdict = decide(target.policy.current, subject, conditions, now)
        instance = subject.labels.get(keys.INSTANCE, "")
        row = incident.workflow
        if (
            verdict.remedy
            and row
            and (why := target.controllers.why_down(row.namespace, instance, row.started_at and row.created_at))
        ):
            verdict = Verdict(Standing.HELD, f"Held back: {why}")
        if verdict.remedy:
            due.append((incident, verdict.remedy))
        if _take(incident, verdict, now):
            changed.append(incident)
    if changed:
        with exclusive():
            Workflow.objects.filter(pk__in=[incident.workflow_id for incident in changed]).touch()
            Incident.objects.bulk_update(changed, ["standing", "verdict", "verdict_until", "due_since"], batch_size=100)
    # Those never refused come first, so that a few that cannot be repaired do not use up every pass.
    return sorted(due, key=lambda pair: (pair[0].refused_at is not None, pair[0].refused_at or pair[0].since))


def next_review(target: Target) -> timedelta:
    """How long the stored verdicts hold if nothing changes. Many, of which none is due, are gone over less often."""
    is_due = Q(standing=Standing.DUE) | Q(due_since__isnull=False)
    found = leading_of(target).aggregate(size=Count("pk"), due=Count("pk", filter=is_due), until=Min("verdict_until"))
    rest = _BETWEEN_REVIEWS if found["due"] else _BETWEEN_REVIEWS * max(1, found["size"] / _REVIEWED_AT_ONCE)
    rest = min(rest, found["until"] - clock.now()) if found["until"] else rest
    return min(max(rest, _BETWEEN_REVIEWS), _LONGEST_BETWEEN_REVIEWS)


def announce_repairs(target: Target, is_daemon: bool) -> None:
    """Let other processes know that repairs will come, so that they page nobody for them."""
    now = clock.now()
    for coverage in map(target.coverage, target.namespaces):
        row = Coverage.objects.filter(pk=coverage.pk)
        lasts = _A_DAEMONS_PROMISE
        if not is_daemon:  # cron's interval is known only from its last pass
            lasts = min(max(OVERDUE, 2.5 * (now - (coverage.applied_at or now))), breakers.LONGEST_LOOK_BACK)
            row.update(applied_at=now)
        with exclusive():
            row.filter(Q(repairs_until=None) | Q(repairs_until__lt=now + lasts)).update(repairs_until=now + lasts)
            if not coverage.repairs_until or coverage.repairs_until < now:
                Revision.advance()


def leading_of(target: Target) -> IncidentQuerySet:
    incidents = Incident.objects.filter(cluster=target.cluster_id).leading().with_subjects()
    return incidents if "" in target.namespaces else incidents.filter(namespace__in=target.namespaces)


def subjects_of(incidents: Sequence[Incident]) -> list[Subject]:
    rows = {incident.workflow_id for incident in incidents if incident.workflow_id}
    attempts = defaultdict[int | None, list[Attempt]](list)
    busy = set()
    actions = Action.objects.filter(Q(ended_at=None) | Action.UNATTENDED, workflow__in=rows).order_by("pk")
    for pk, kind, outcome, ended_at in actions.values_list("workflow", "kind", "outcome", "ended_at"):
        if ended_at is None:
            busy.add(pk)
        else:
            attempts[pk].append(Attempt(kind, outcome, ended_at))
    return [
        Subject(
            msgspec.convert(incident.finding, FindingRecord),
            incident.namespace,
            labels,
            incident.is_exempt,
            incident.acknowledged_by,
            incident.muted_until,
            incident.workflow_id in busy,
            attempts[incident.workflow_id],
        )
        for incident, labels in zip(incidents, labels_of(incidents), strict=True)
    ]


def labels_of(incidents: Sequence[Incident]) -> list[Mapping[str, str]]:
    sets = Label.objects.by_set({incident.workflow.label_set_id for incident in incidents if incident.workflow})
    subjects = (incident.subject for incident in incidents)
    return [sets[subject.label_set_id] if isinstance(subject, Workflow) else subject.labels for subject in subjects]


def conditions_of(target: Target, now: datetime) -> Conditions:
    limits = target.policy.current.breaker
    pause = Pause.objects.current()
    opened = Breaker.objects.open().filter(cluster=target.cluster_id) if limits.enabled else ()
    started = Action.objects.attempts().filter(cluster=target.cluster_id, created_at__gt=now - HOUR)
    obstacle = f"{pause.actor} has paused unattended repair." if pause else ""
    return Conditions(
        obstacle or (target.policy.problem and "the policy file has a mistake."),
        frozenset(
            Coverage.objects.filter(cluster=target.cluster_id, repairs_until__gt=now).values_list(
                "namespace", flat=True
            )
        ),
        {
            breaker.kind: OpenBreaker(None if breaker.trial_id else breaker.cooling_since + limits.cool_down)
            for breaker in opened
        },
        list(started.order_by("created_at").values_list("created_at", flat=True)),
    )


def _review_breakers(target: Target, subjects: Iterable[Subject], now: datetime) -> None:
    policy = target.policy.current
    graces = dict[str, timedelta]()
    for subject in subjects:
        kind = subject.finding.kind
        # A breaker on what is never repaired would hold nothing back, and no trial could close it.
        if kind in catalogue() and permitted_remedy(
            policy.ruling(kind, subject.namespace, subject.labels), subject.finding
        ):
            settings = (
                target.grace,
                policy.grace_for(kind, subject.namespace, subject.labels),
                catalogue()[kind].grace,
            )
            grace = next(setting for setting in settings if isinstance(setting, timedelta))
            graces[kind] = max(grace, graces.get(kind, grace))
    breakers.settle_trials(target.cluster_id)
    lately = Action.objects.attempts().filter(cluster=target.cluster_id, created_at__gt=now - 24 * HOUR)
    for kind in lately.values_list("kind", flat=True).distinct():
        breakers.trip_on_failures(target, kind, now)
    coverages = Coverage.objects.filter(cluster=target.cluster_id, namespace__in=target.namespaces)
    last_look = min(filter(None, coverages.values_list("supervised_at", flat=True)), default=None)
    for kind, grace in graces.items():
        breakers.trip_on_storm(target, kind, grace, last_look, now)
    if last_look is None or now - last_look > policy.breaker.window / 2:  # a storm is sought a whole window back anyway
        with exclusive():
            coverages.update(supervised_at=now)


def _take(incident: Incident, verdict: Verdict, now: datetime) -> bool:
    """Whether anything changed. A repair that stays due without happening is held back after all."""
    due_since = (incident.due_since or now) if verdict.standing is Standing.DUE else None
    if verdict.remedy and incident.refusal:
        verdict = Verdict(Standing.HELD, f"Held back: {incident.refusal}")
    elif verdict.remedy and due_since and now - due_since > OVERDUE:
        verdict = Verdict(Standing.HELD, f"`{verdict.remedy}` is due, but no pass has got to it.")
    before = (incident.standing, incident.verdict, incident.verdict_until, incident.due_since)
    after = (verdict.standing, verdict.sentence, verdict.until, due_since)
    incident.standing, incident.verdict, incident.verdict_until, incident.due_since = after
    return before != after
