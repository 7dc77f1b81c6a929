"""Opening an incident for a group of failures, and closing it on the next success or after a quiet time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from django.db.models import Count, Max, Min

from reconciler.argo import WHOLE_RUN
from reconciler.history.groups import NEW_AFTER
from reconciler.mirror import incidents
from reconciler.models import Baseline, Failure, FailureQuerySet, Incident, Revision, exclusive
from reconciler.plans import advice
from reconciler.rules import Category, Finding, evidence
from reconciler.rules.failures import FEWEST_FAILURES, QUIET_TIME, RUNS_FAILING
from reconciler.targets.target import Target
from reconciler.utils import clock, count, listed

_PREFIX = "failures "


@dataclass(frozen=True)
class _Streak:
    """The failures of one series since its last success."""

    source: str
    is_from_cron: bool
    size: int
    first_at: int


def group_key_of(incident: Incident) -> str:
    return str(incident.finding["cause_key"]).removeprefix(_PREFIX)


def incident_of(group_key: str) -> Incident | None:
    return Incident.objects.open().filter(category=Category.FAILING, finding__cause_key=_PREFIX + group_key).first()


def review(target: Target) -> None:
    now = clock.now()
    places = {} if "" in target.namespaces else {"namespace__in": target.namespaces}
    recent = Failure.objects.filter(cluster=target.cluster_id, was_shut_down=False, **places).since(now - QUIET_TIME)
    opened = Incident.objects.open().filter(cluster=target.cluster_id, category=Category.FAILING, **places)
    known = {group_key_of(incident): incident for incident in opened}
    changed = []
    for key, streaks in _streaks(recent, target.cluster_id).items():
        incident = known.pop(key, None)
        size = sum(streak.size for streak in streaks)
        if not (incident or size >= FEWEST_FAILURES or _is_new_to_a_cron(key, streaks)):
            continue
        if incident and incident.finding["count"] == size:
            continue
        failure = recent.filter(key=key).order_by("-failed_at").first()
        if failure is None:
            continue
        incident = incident or Incident(
            cluster_id=target.cluster_id,
            namespace=failure.namespace,
            workflow_id=failure.pk,
            kind=RUNS_FAILING.kind,
            category=Category.FAILING,
            opened_at=now,
        )
        incidents.update(incident, _finding(failure, streaks, incident.since if incident.pk else None))
        changed.append(incident)
    if changed or known:
        with exclusive():
            Revision.advance()
            Incident.objects.filter(pk__in=[incident.pk for incident in known.values()]).update(closed_at=now)
            taken = {group_key_of(incident) for incident in opened.all()}
            for incident in changed:
                if incident.pk:
                    Incident.objects.filter(pk=incident.pk).update(finding=incident.finding)
                # Another process may have been first, or the run may still stand for an earlier way of failing.
                elif group_key_of(incident) not in taken and not opened.filter(workflow=incident.workflow_id).exists():
                    incident.save()


def _streaks(recent: FailureQuerySet, cluster_id: int) -> dict[str, list[_Streak]]:
    columns = ("key", "series", "source", "is_from_cron")
    totals = list(recent.values_list(*columns).annotate(Count("pk"), Min("failed_at"), Max("failed_at")))
    runs = Baseline.objects.filter(cluster=cluster_id, step=WHOLE_RUN, series__in=recent.values("series"))
    # A success that began before a failure says nothing of whether its cause has gone.
    successes = {series: int(at.timestamp()) for series, at in runs.values_list("series", "last_started_at")}
    found = defaultdict(list)
    for key, series, source, is_from_cron, size, first_at, last_at in totals:
        succeeded_at = successes.get(series, 0)
        if first_at <= succeeded_at < last_at:
            later = recent.filter(key=key, series=series, failed_at__gt=succeeded_at)
            size, first_at = later.aggregate(size=Count("*"), first_at=Min("failed_at")).values()
        if last_at > succeeded_at and size:
            found[key].append(_Streak(source, is_from_cron, size, first_at))
    return found


def _is_new_to_a_cron(key: str, streaks: Sequence[_Streak]) -> bool:
    """Nobody watches a cron's run, and it may not run again until tomorrow. One that often fails so is no news."""
    first_at = min(streak.first_at for streak in streaks)
    before = Failure.objects.filter(key=key, failed_at__range=(first_at - NEW_AFTER.total_seconds(), first_at - 1))
    return any(streak.is_from_cron for streak in streaks) and not before.exists()


def _finding(failure: Failure, streaks: Sequence[_Streak], since: datetime | None) -> Finding:
    size = sum(streak.size for streak in streaks)
    sources = listed(sorted({streak.source for streak in streaks if streak.source}))
    place = f' in step "{failure.step}"' if failure.step else ""
    then = "Correct the cause. Then retry them all, or resubmit them if you changed their template."
    return Finding(
        since=since or datetime.fromtimestamp(min(streak.first_at for streak in streaks), UTC),
        cause=failure.cause.title,
        summary=f"{count(size, 'run')}{f' of {sources}' if sources else ''} failed{place}: {failure.cause.ending}.",
        evidence=evidence("None has succeeded since."),
        remedies=(advice("see-failures", "See what changed", "Compare them with the last success.", then),),
        cause_key=_PREFIX + failure.key,
        count=size,
        kind=RUNS_FAILING.kind,
    )
