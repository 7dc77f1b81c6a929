"""Reading each finished run once: a success goes into the baselines, and a failure into its group."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime

from django.db.models import Count, Max

from reconciler.argo import BAD, MOST_RUNS, WHOLE_RUN, durations_of, run_name, scheduled_time_of, series_name, series_of
from reconciler.db.loops import repeat
from reconciler.db.upsert import upsert
from reconciler.mirror.storing import identity_columns
from reconciler.models import (
    UNLEARNT,
    Baseline,
    Failure,
    Revision,
    Tick,
    Workflow,
    WorkflowBody,
    WorkflowQuerySet,
    exclusive,
)
from reconciler.rules.failures import QUIET_TIME, failure_of
from reconciler.utils import clock, storable

log = logging.getLogger(__name__)

MOST_STEPS = 200  # of one run, the longest
MOST_BASELINES = 50_000
_BATCH = 500
_BATCH_SECONDS = 0.1
_REST = 3  # times as long as a batch took, so that pages stay quick while an archive is worked through


@dataclass
class _Lesson:
    row: Workflow
    seconds: dict[str, float] = field(default_factory=dict)  # by step
    failure: Failure | None = None


def unlearnt(since: datetime | None = None) -> WorkflowQuerySet:
    rows = Workflow.objects.filter(UNLEARNT)
    return rows.filter(finished_at__gte=since) if since else rows


def last_learnt() -> tuple[object, ...]:
    """Return what changes with each recent failure that is learnt, and with most successes. It reads only indexes."""
    day = clock.now().replace(minute=0, second=0, microsecond=0) - QUIET_TIME
    failures = Failure.objects.since(day).aggregate(size=Count("*"), newest=Max("failed_at"))
    return *failures.values(), Baseline.objects.aggregate(Max("last_started_at"))


def learn(seconds: float = float("inf"), since: datetime | None = None) -> None:
    """Take the newest runs first, until none is left or the time is up."""
    deadline = clock.monotonic() + seconds
    while _learn_batch(since) and clock.monotonic() < deadline:
        pass


@contextmanager
def learning() -> Iterator[None]:
    def step() -> float | None:
        began = clock.monotonic()
        has_learnt = _learn_batch()
        return _REST * (clock.monotonic() - began) if has_learnt else None

    stop = threading.Event()
    threading.Thread(target=repeat, args=(step, stop), name="learning", daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def _learn_batch(since: datetime | None = None) -> bool:
    if not unlearnt(since).exists():
        return False
    columns = (
        "cluster__key",
        "namespace",
        "phase",
        "series",
        "started_at",
        "finished_at",
        "seconds",
        "erased_at",
        "title",
    )
    rows = list(unlearnt(since).select_related("cluster").only(*columns).order_by("-finished_at")[:_BATCH])
    whole = Baseline.objects.filter(series__in={row.series for row in rows}, step=WHOLE_RUN)
    full_since = {(run.cluster_id, run.series): run.samples[0][0] for run in whole if len(run.samples) >= MOST_RUNS}
    deadline = clock.monotonic() + _BATCH_SECONDS
    lessons = []
    for row in rows:
        is_too_old = row.phase == "Succeeded" and _finish(row) < full_since.get((row.cluster_id, row.series or ""), 0)
        is_indexed = row.title is not None
        lessons.append(_Lesson(row) if (is_too_old and is_indexed) or row.erased_at else _lesson_of(row))
        if clock.monotonic() > deadline:
            break
    _store(lessons)
    return True


def _lesson_of(row: Workflow) -> _Lesson:
    try:
        body = WorkflowBody.objects.get(workflow=row)
        workflow = body.parsed()
        pods = {pod.node_id: pod for pod in body.parsed_pods()}
        row.series = row.series or series_of(workflow)
        if row.title is None:  # an earlier release stored it
            vars(row).update(identity_columns(workflow, pods.values()))
        if workflow.cron and (at := scheduled_time_of(workflow)) and workflow.name != run_name(workflow.cron, at):
            _mark_tick(row, workflow.cron, at)
        if row.phase == "Succeeded" and row.seconds >= 0:
            # A loop counts once, by its slowest item, since that is the one that would be reported.
            steps = sorted(((max(times), path) for path, times in durations_of(workflow, pods).items()), reverse=True)
            seconds = {storable(path, 253): length for length, path in steps[:MOST_STEPS]}
            return _Lesson(row, seconds | {WHOLE_RUN: row.seconds})
        if row.phase not in BAD:
            return _Lesson(row)
        cause, node = failure_of(workflow, pods)
    except WorkflowBody.DoesNotExist:
        return _Lesson(row)
    except Exception:  # one odd run must not keep all older ones from being read
        log.exception("Nothing could be learnt from run %s", row.pk)
        return _Lesson(row)
    pod = pods.get(node.id) if node else None
    failure = Failure(
        workflow_id=row.pk,
        cluster_id=row.cluster_id,
        namespace=row.namespace,
        key=cause.key_in(f"{row.cluster.key}/{row.namespace}"),
        failed_at=_finish(row),
        series=row.series,
        source=storable(series_name(workflow), 253),
        is_from_cron=bool(workflow.cron),
        was_shut_down=bool(workflow.shutdown),
        node_id=storable(node.id if node else "", 300),
        host=storable((node.host_node_name if node else "") or (pod.host if pod else ""), 253),
        step=storable(cause.step, 253),
        reason=storable(cause.reason, 64),
        exit_code=cause.exit_code,
        pattern=storable(cause.pattern, 2000),
    )
    return _Lesson(row, failure=failure)


def _mark_tick(row: Workflow, cron: str, at: datetime) -> None:
    """A run by hand for a missed tick is known by no name, and can be pruned before the tick is."""
    ticks = Tick.objects.filter(cron__cluster=row.cluster_id, cron__namespace=row.namespace, cron__name=cron, at=at)
    if ticks.exists():
        with exclusive():
            ticks.update(state=Tick.State.RAN, hindrance="", why="")


def _store(lessons: list[_Lesson]) -> None:
    with exclusive():
        # Another process may have been first, or a run may have been retried or erased meanwhile.
        rows = Workflow.objects.filter(pk__in=[lesson.row.pk for lesson in lessons], is_learnt=None)
        unchanged = set(rows.values_list("pk", "finished_at", "erased_at"))
        lessons = [new for new in lessons if (new.row.pk, new.row.finished_at, new.row.erased_at) in unchanged]
        Workflow.objects.filter(pk__in=[lesson.row.pk for lesson in lessons]).update(is_learnt=True)
        for row in (lesson.row for lesson in lessons if "keywords" not in lesson.row.get_deferred_fields()):
            Workflow.objects.filter(pk=row.pk, title=None).update(title=row.title, keywords=row.keywords)
        news = [lesson for lesson in lessons if lesson.seconds or lesson.failure]
        for series in {lesson.row.series for lesson in news}:
            members = [lesson.row.pk for lesson in news if lesson.row.series == series]
            Workflow.objects.filter(pk__in=members).exclude(series=series).update(series=series)
        upsert([lesson.failure for lesson in news if lesson.failure], unique=["workflow_id"])
        _add_samples([lesson for lesson in news if lesson.seconds])
        if news:
            Revision.advance()


def _add_samples(lessons: list[_Lesson]) -> None:
    stored = Baseline.objects.filter(series__in={lesson.row.series for lesson in lessons})
    baselines = {(baseline.cluster_id, baseline.series, baseline.step): baseline for baseline in stored}
    known = len(baselines)
    changed = {}
    for lesson in lessons:
        row = lesson.row
        started_at = row.started_at or clock.now()
        for step, seconds in lesson.seconds.items():
            key = (row.cluster_id, row.series or "", step)
            if key not in baselines:
                baselines[key] = Baseline(cluster_id=key[0], series=key[1], step=step, last_started_at=started_at)
            baseline = changed[key] = baselines[key]
            others = [sample for sample in baseline.samples if sample[1] != row.pk]
            baseline.samples = sorted([*others, [_finish(row), row.pk, round(seconds)]])[-MOST_RUNS:]
            baseline.last_started_at = max(baseline.last_started_at, started_at)
    upsert(list(changed.values()), unique=["series", "step", "cluster_id"])
    if len(baselines) > known:
        beyond = Baseline.objects.order_by("-last_started_at").values_list("pk", flat=True)[MOST_BASELINES:]
        Baseline.objects.filter(pk__in=list(beyond)).delete()


def _finish(row: Workflow) -> int:
    return int(row.finished_at.timestamp()) if row.finished_at else 0
