"""Opening an incident for a group of failures, and closing it on the next success or after a quiet time."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from django.db.models import Count, Max, Min

from reconciler.argo import WHOLE_RUN, series_of_cron
from reconciler.history.groups import NEW_AFTER
from reconciler.mirror import incidents
from reconciler.models import Baseline, CronWorkflow, Failure, FailureQuerySet, Incident, Label, Revision, exclusive
from reconciler.plans import advice
from reconciler.policy.policy import Stance
from reconciler.policy.verdicts import Standing
from reconciler.rules import Category, Finding, evidence
from reconciler.rules.crons import Hindrance
from reconciler.rules.failures import FEWEST_FAILURES, QUIET_TIME, RUNS_FAILING
from reconciler.targets.target import Target
from reconciler.utils import clock, count, listed

_PREFIX = "failures "
_CRONS_REACH = timedelta(days=35)  # a monthly one has run again by then
_SECOND_CHANCE = timedelta(hours=1)
_MOST_READ = 200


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


def window_of(incident: Incident) -> str:
    """Return how far back its group must be shown, where a day is too little."""
    days = min(clock.now() - incident.since, _CRONS_REACH).days
    return f"{days + 1}d" if days else ""


def newest_of(failures: FailureQuerySet) -> list[tuple[int, Mapping[str, str]]]:
    """Return the IDs and labels of their latest runs."""
    rows = list(failures.order_by("-failed_at").values_list("pk", "workflow__label_set")[:_MOST_READ])
    sets = Label.objects.by_set({label_set for _, label_set in rows})
    return [(pk, sets[label_set]) for pk, label_set in rows]


def review(target: Target) -> None:
    now = clock.now()
    places = {} if "" in target.namespaces else {"namespace__in": target.namespaces}
    failures = Failure.objects.filter(cluster=target.cluster_id, was_shut_down=False, **places)
    opened = Incident.objects.open().filter(cluster=target.cluster_id, category=Category.FAILING, **places)
    known = {group_key_of(incident): incident for incident in opened}
    changed = []
    for key, streaks in _streaks(failures, list(known), target.cluster_id, now).items():
        incident = known.pop(key, None)
        size = sum(streak.size for streak in streaks)
        if not (incident or size >= FEWEST_FAILURES or _is_news_of_a_cron(key, streaks, now)):
            continue
        if incident and incident.finding["count"] == size:
            continue
        members = failures.filter(key=key, failed_at__gte=min(streak.first_at for streak in streaks))
        if not (failure := members.order_by("-failed_at").first()):
            continue
        # The policy judges the incident by one run, so that must be one that it does not ignore.
        if (not incident or incident.standing == Standing.IGNORED) and (heeded := _heeded(target, members, failure)):
            failure = heeded
            known |= {key: incident} if incident else {}
            incident = None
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


def _heeded(target: Target, members: FailureQuerySet, newest: Failure) -> Failure | None:
    for pk, labels in newest_of(members):
        if target.policy.current.ruling(RUNS_FAILING.kind, newest.namespace, labels).stance is not Stance.IGNORE:
            return members.filter(pk=pk).first()
    return None


def _streaks(
    failures: FailureQuerySet, open_keys: Collection[str], cluster_id: int, now: datetime
) -> dict[str, list[_Streak]]:
    recent = failures.since(now - QUIET_TIME)
    lasting = failures.filter(key__in=open_keys, is_from_cron=True).since(now - _CRONS_REACH)
    columns = ("key", "series", "source", "is_from_cron")
    totals = {
        total[:4]: total[4:]
        for some in (lasting, recent)
        for total in some.values_list(*columns).annotate(Count("pk"), Min("failed_at"), Max("failed_at"))
    }
    runs = Baseline.objects.filter(cluster=cluster_id, step=WHOLE_RUN, series__in={group[1] for group in totals})
    # A success that began before a failure says nothing of whether its cause has gone.
    successes = {series: int(at.timestamp()) for series, at in runs.values_list("series", "last_started_at")}
    crons = CronWorkflow.objects.filter(cluster=cluster_id).live().exclude(hindrance=Hindrance.SUSPENDED)
    scheduled = {series_of_cron(*name) for name in crons.values_list("namespace", "name")} if totals else set()
    found = defaultdict(list)
    for (key, series, source, is_from_cron), (size, first_at, last_at) in totals.items():
        # A day without failures says nothing of a cron that has not run again.
        reach = _CRONS_REACH if series in scheduled else QUIET_TIME
        start = max(successes.get(series, 0), int((now - reach).timestamp()))
        if last_at > start and (first_at <= start or series in scheduled):
            later = failures.filter(key=key, series=series, failed_at__gt=start)
            size, first_at = later.aggregate(size=Count("*"), first_at=Min("failed_at")).values()
        if last_at > start and size:
            found[key].append(_Streak(source, is_from_cron, size, first_at))
    return found


def _is_news_of_a_cron(key: str, streaks: Sequence[_Streak], now: datetime) -> bool:
    """Nobody watches a cron's run, and it may not run again until tomorrow. One that often fails once is no news."""
    crons = [streak for streak in streaks if streak.is_from_cron]
    if any(streak.size > 1 and streak.first_at < (now - _SECOND_CHANCE).timestamp() for streak in crons):
        return True
    first_at = min(streak.first_at for streak in streaks)
    before = Failure.objects.filter(key=key, failed_at__range=(first_at - NEW_AFTER.total_seconds(), first_at - 1))
    return bool(crons) and not before.exists()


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
