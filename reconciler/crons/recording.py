"""Storing CronWorkflows, their ticks as they pass, and their incidents. Every step is safe to repeat."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef

from reconciler.argo import (
    TIME_TO_START,
    WHOLE_RUN,
    Cron,
    CronCase,
    Fleet,
    Kind,
    has_fixed_ticks,
    next_ticks,
    series_of_cron,
    templates_named_by,
)
from reconciler.crons import ticks
from reconciler.mirror import incidents
from reconciler.models import Action, Baseline, CronWorkflow, Incident, Revision, Tick, exclusive
from reconciler.rules import Category, Finding
from reconciler.rules.crons import SCHEDULE_MISSED, Hindrance, diagnose_cron, hindrance_of
from reconciler.targets.target import Target
from reconciler.utils import clock, storable

_BATCH = 25
_ROUNDS = 6  # one that has stopped changes by itself or at a tick, unless its controller has come back


def record_all(
    target: Target,
    namespace: str,
    fleet: Fleet,
    read_at: datetime,
    changed: Collection[str] | None = None,
    watched_from: datetime | None = None,
    turn: int = 0,
) -> None:
    """With `changed`, the names of changed templates, pass over the crons of which nothing new can be said.

    `watched_from` is since when no run can have come and gone unseen. `turn` counts the calls.
    """
    if not fleet.knows(Kind.CRON, namespace):
        return
    stored = CronWorkflow.objects.within(target.cluster_id, namespace).live()
    known = {
        row[0]: row[1:] for row in stored.values_list("uid", "resource_version", "next_at", "problem", "is_stopped")
    }
    present = [cron for cron in fleet.crons.values() if namespace in ("", cron.meta.namespace)]
    passed = target.cluster.now() - TIME_TO_START

    def is_due(cron: Cron) -> bool:
        version, next_at, problem, is_stopped = known.get(cron.meta.uid, (None, None, "", False))
        if changed is None or version != cron.meta.resource_version or (next_at and next_at <= passed):
            return True
        if problem and (not is_stopped or hash(cron.meta.uid) % _ROUNDS == turn % _ROUNDS):
            return True
        return bool(changed) and any(name in changed for _, (_, name) in templates_named_by(cron))

    due = list(filter(is_due, present))
    for start in range(0, len(due), _BATCH):
        record(target, due[start : start + _BATCH], fleet, watched_from)
    if gone := known.keys() - {cron.meta.uid for cron in present}:
        _mark_gone(list(stored.filter(uid__in=list(gone), watched_since__lt=read_at).values_list("pk", flat=True)))


def record(target: Target, crons: list[Cron], fleet: Fleet, watched_from: datetime | None = None) -> None:
    now = target.cluster.now()
    cases = [target.controllers.case_of(cron, fleet, now) for cron in crons]
    with exclusive():
        stored = CronWorkflow.objects.filter(cluster=target.cluster_id, uid__in=[cron.meta.uid for cron in crons])
        rows = {row.uid: row for row in stored}
        opened = {incident.cron_id: incident for incident in Incident.objects.open().filter(cron__in=rows.values())}
        has_changed = False
        for case in cases:
            row = rows.get(case.cron.meta.uid) or _new_row(target, case.cron, now)
            if not _is_older(case.cron, row):
                has_changed |= _record_one(target, case, row, opened.get(row.pk), now, watched_from)
        if has_changed:
            Revision.advance()


def with_history(case: CronCase, row: CronWorkflow) -> CronCase:
    case = replace(case, watched_since=row.watched_since, excused_until=row.excused_until)
    if hindrance_of(case)[0] is not Hindrance.HELD:
        return case
    holders = [run.uid for run in case.cron.status.active]
    troubled = Incident.objects.open().of_diagnoses().filter(cluster=row.cluster_id, workflow__uid__in=holders)
    series = series_of_cron(row.namespace, row.name)
    usual = Baseline.objects.filter(cluster=row.cluster_id, series=series, step=WHOLE_RUN).durations_by().get(())
    case = replace(case, troubled=frozenset(troubled.values_list("workflow__uid", flat=True)))
    return replace(case, usual=usual) if usual else case


def _new_row(target: Target, cron: Cron, now: datetime) -> CronWorkflow:
    created_at = cron.meta.creation_timestamp or now
    return CronWorkflow(
        cluster_id=target.cluster_id,
        uid=cron.meta.uid,
        namespace=cron.meta.namespace,
        name=cron.meta.name,
        created_at=created_at,
        watched_since=now,
        recorded_until=min(created_at, cron.status.last_scheduled_time or created_at),
    )


def _is_older(cron: Cron, row: CronWorkflow) -> bool:
    """A slower reader's view. A version that stays lower comes from a restored etcd, and counts at the next tick."""
    ours = cron.meta.resource_version
    is_lower = ours.isdecimal() and row.resource_version.isdecimal() and int(ours) < int(row.resource_version)
    return is_lower and not (row.next_at and row.next_at + 2 * TIME_TO_START < clock.now())


def _record_one(
    target: Target,
    case: CronCase,
    row: CronWorkflow,
    incident: Incident | None,
    now: datetime,
    watched_from: datetime | None,
) -> bool:
    cron = case.cron
    before = vars(row).copy()
    hindrance, why = hindrance_of(case)
    schedules = [storable(schedule, 200) for schedule in cron.schedules]
    zone = storable(cron.zone, 64)
    if row.pk and (row.schedules, row.zone) != (schedules, zone):  # the new one has no past
        row.recorded_until = row.excused_until = max(row.recorded_until, cron.edited_at or now)
    if row.pk and row.hindrance != (hindrance or ""):
        row.excused_until = now
    passed = ticks.passed_since(case, row, now, watched_from)
    row.recorded_until = max([row.recorded_until, *(tick.at for tick in passed)])
    finding = diagnose_cron(with_history(case, row), now, _grace(target, cron))
    is_stopped = bool(finding and (incident or not finding.is_warning))
    columns = {
        "resource_version": cron.meta.resource_version[:64],
        "labels": cron.meta.labels,
        "schedules": schedules,
        "zone": zone,
        "has_fixed_ticks": has_fixed_ticks(cron),
        "policy": storable(cron.policy, 32),
        "last_scheduled_at": cron.status.last_scheduled_time,
        "next_at": next(iter(next_ticks(cron, max(row.recorded_until, now - TIME_TO_START), 1)), None),
        "hindrance": hindrance or "",
        "why": storable(why, 1000),
        "problem": storable(finding.summary, 1000) if finding else "",
        "is_stopped": is_stopped,
        "gone_at": None,
    }
    vars(row).update(columns)
    if has_changed := vars(row) != before:
        row.save()
        ticks.store(row, passed)
    return _revise(row, incident, finding if is_stopped else None) or has_changed


def _grace(target: Target, cron: Cron) -> timedelta | None:
    if isinstance(target.grace, timedelta):
        return target.grace
    return target.policy.current.grace_for(SCHEDULE_MISSED.kind, cron.meta.namespace, cron.meta.labels)


def _revise(row: CronWorkflow, incident: Incident | None, finding: Finding | None) -> bool:
    if finding is None:
        return bool(incident and Incident.objects.filter(pk=incident.pk).update(closed_at=clock.now()))
    incident = incident or Incident(
        cluster_id=row.cluster_id,
        namespace=row.namespace,
        cron=row,
        kind=finding.kind,
        category=Category.SCHEDULE,
        opened_at=clock.now(),
    )
    if has_changed := incidents.update(incident, finding):
        incident.save()
    return has_changed


def _mark_gone(ids: list[int]) -> None:
    """A deleted cron stays as a name only while an audit record points to it."""
    with exclusive():
        Revision.advance()
        Incident.objects.open().filter(cron__in=ids).update(closed_at=clock.now())
        Tick.objects.filter(cron__in=ids).delete()
        CronWorkflow.objects.filter(pk__in=ids).update(gone_at=clock.now(), is_stopped=False)
        is_audited = Exists(Action.objects.filter(cron=OuterRef("pk")))
        CronWorkflow.objects.filter(~is_audited, gone_at__isnull=False).delete()
