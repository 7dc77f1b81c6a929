"""What became of each tick of a CronWorkflow."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from reconciler.argo import BAD, TIME_TO_START, CronCase, has_fixed_ticks, last_ticks, run_name
from reconciler.models import CronWorkflow, Revision, Tick, Workflow, exclusive
from reconciler.rules.crons import Hindrance, hindrance_of, refusal_of
from reconciler.utils import storable

MOST_KEPT = 200
_AT_ONCE = 100
_ON_PURPOSE = (Hindrance.SUSPENDED, Hindrance.CONDITION)
_NEVER = datetime.max.replace(tzinfo=UTC)
State = Tick.State


@dataclass(frozen=True)
class PastTick:
    """These fields are the keys of its JSON."""

    at: datetime
    state: str  # succeeded, failed, running, ran (its run is no longer stored), missed, skipped or unknown
    why: str  # of one that started no run
    workflow: str
    uid: str

    @property
    def lacks_a_run(self) -> bool:
        return self.state in ("missed", "skipped", "unknown")


def past_ticks(crons: Sequence[CronWorkflow], most: int) -> dict[int, list[PastTick]]:
    """Return the last ticks of each by its ID, the oldest first. A run that came late, as by a backfill, counts."""
    found = defaultdict[int, list[PastTick]](list)
    for start in range(0, len(crons), _AT_ONCE):
        _add_past_ticks(found, crons[start : start + _AT_ONCE], most)
    return found


def _add_past_ticks(found: dict[int, list[PastTick]], crons: Sequence[CronWorkflow], most: int) -> None:
    # One step in the index for each cron, where a window function would read all of its ticks.
    last = "SELECT * FROM (SELECT * FROM reconciler_tick WHERE cron_id = %s ORDER BY at DESC LIMIT %s) AS last"
    stored = Tick.objects.raw(
        " UNION ALL ".join([last] * len(crons)), [part for cron in crons for part in (cron.pk, most)]
    )
    by_id = {cron.pk: cron for cron in crons}
    ticks = [(tick, run_name(by_id[tick.cron_id].name, tick.at)) for tick in stored]
    rows = Workflow.objects.filter(name__in=[name for _, name in ticks]).order_by("pk")
    columns = rows.values_list("cluster", "namespace", "name", "uid", "phase", "gone_at")
    runs = {row[:3]: row[3:] for row in columns}
    for tick, name in sorted(ticks, key=lambda pair: pair[0].at):
        cron = by_id[tick.cron_id]
        if run := runs.get((cron.cluster_id, cron.namespace, name)):
            uid, phase, gone_at = run
            state = (
                "succeeded" if phase == "Succeeded" else "failed" if phase in BAD else "ran" if gone_at else "running"
            )
            found[cron.pk].append(PastTick(tick.at, state, "", name, uid))
        else:
            state = "skipped" if tick.state == State.MISSED and tick.hindrance in _ON_PURPOSE else tick.state
            found[cron.pk].append(PastTick(tick.at, state, tick.why, "", ""))


def passed_since(case: CronCase, row: CronWorkflow, now: datetime, watched_from: datetime | None) -> list[Tick]:
    """Return the ticks that are not stored yet. `row` is still as it was at the last look."""
    cron = case.cron
    last = cron.status.last_scheduled_time
    # A tick that has started its run need not wait for its minute, and may be an old one that Argo has caught up.
    times = {last} if last and last <= now and last != row.last_scheduled_at else set()
    if has_fixed_ticks(cron):
        times.update(last_ticks(cron, row.recorded_until, max([now - TIME_TO_START, *times]), MOST_KEPT))
    names = {run.name for run in case.runs}
    doubtful = [at for at in times if at != last and run_name(row.name, at) not in names]
    runs = _stored_runs(row, min(doubtful)) if doubtful else []
    names |= {run.name for run in runs}
    return [
        Tick(at=at, state=State.RAN)
        if at == last or run_name(row.name, at) in names
        else _without_a_run(case, row, at, runs, watched_from)
        for at in sorted(times)
    ]


def store(row: CronWorkflow, ticks: list[Tick]) -> None:
    if not ticks:
        return
    for tick in ticks:
        tick.cron = row
    Tick.objects.bulk_create(ticks, update_conflicts=True, unique_fields=["cron", "at"], update_fields=["state", "why"])
    if too_old := row.ticks.order_by("-at").values_list("at", flat=True)[MOST_KEPT : MOST_KEPT + 1]:
        row.ticks.filter(at__lte=too_old[0]).delete()


def mark_as_run(row: CronWorkflow, started: Collection[datetime]) -> None:
    """A run that came late can be pruned, from the cluster and from the archive, and its tick must not run again."""
    if late := [tick.pk for tick in row.ticks.exclude(state=State.RAN) if tick.at in started]:
        with exclusive():
            Revision.advance()
            Tick.objects.filter(pk__in=late).update(state=State.RAN, hindrance="", why="")


def _stored_runs(row: CronWorkflow, since: datetime) -> list[Workflow]:
    """Return those that were created since then, and the one before."""
    runs = Workflow.objects.filter(cron=row.name, cluster=row.cluster_id, namespace=row.namespace)
    runs = runs.only("name", "created_at", "finished_at", "gone_at").order_by("-created_at")
    return [*runs.filter(created_at__gte=since)[: 5 * MOST_KEPT], *runs.filter(created_at__lt=since)[:1]]


def _without_a_run(
    case: CronCase, row: CronWorkflow, at: datetime, runs: list[Workflow], watched_from: datetime | None
) -> Tick:
    cron = case.cron
    last = cron.status.last_scheduled_time
    hindrance, why = present = hindrance_of(case)
    holder = next((run for run in runs if run.created_at <= at < (run.finished_at or run.gone_at or _NEVER)), None)
    was_edited_since = cron.edited_at is not None and cron.edited_at > at
    is_latest = last is None or at > last
    if not is_latest or was_edited_since or hindrance in (None, Hindrance.HELD):
        # What holds now came later, so the last look is the better witness.
        hindrance, why = (
            (Hindrance(row.hindrance), row.why) if row.hindrance not in ("", Hindrance.HELD) else (None, "")
        )
    if holder and cron.policy == "Forbid" and hindrance is not Hindrance.SUSPENDED:
        return Tick(at=at, state=State.MISSED, hindrance=Hindrance.HELD, why=f"It was held by {holder.name}")
    if was_edited_since and not row.pk:
        return Tick(at=at, state=State.UNKNOWN, why="It was edited later, and may have had another schedule")
    if not is_latest and not (watched_from and at >= watched_from):
        return Tick(at=at, state=State.UNKNOWN, why="Refloat was not watching, and no run of it is left")
    if not hindrance and present[0] is Hindrance.HELD and not runs:
        hindrance, why = present
    why = why or (refusal_of(case) if is_latest else "") or "Argo gave no reason"
    return Tick(at=at, state=State.MISSED, hindrance=hindrance or "", why=storable(why, 1000))
