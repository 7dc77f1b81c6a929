"""Failed runs, grouped by their cause."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
from django.db.models import Aggregate, Count, Exists, F, Max, OuterRef, Subquery, TextField
from django.db.models.expressions import RawSQL
from django.db.models.functions import Least

from reconciler import RefloatError
from reconciler.argo import BAD
from reconciler.models import Action, Failure, FailureQuerySet, Workflow, WorkflowQuerySet
from reconciler.plans.reruns import resubmission
from reconciler.utils import given_duration

BARS = 24
LONGEST_WINDOW = timedelta(days=3650)
NEW_AFTER = timedelta(days=30)  # a cause that returns after this long is new again
_MOST_NAMES = 10
_AT_ONCE = 200


@dataclass(frozen=True)
class Tally:
    name: str
    count: int


@dataclass(frozen=True)
class FailureGroup:
    """Failures with one cause in one namespace. These fields are the keys of its JSON."""

    key: str
    cluster: str
    namespace: str
    title: str
    step: str
    reason: str
    exit_code: int | None
    message: str
    count: int  # within the window, as are the bars, templates and nodes
    first_seen: datetime  # in all of the archive
    last_seen: datetime
    is_new: bool
    was_shut_down: bool
    bars: list[int]  # equal parts of the window, the oldest first
    templates: list[Tally]
    nodes: list[Tally]
    latest_run: str


@dataclass(frozen=True)
class FailureGroups:
    since: datetime
    bar_seconds: int
    failures: int
    total: int  # of groups; those beyond the limit are the smallest
    groups: list[FailureGroup]


def groups_of(failures: FailureQuerySet, since: datetime, now: datetime, most: int | None = None) -> FailureGroups:
    """Return the largest first. `failures` is all that the reader may see, of any time."""
    start = int(since.timestamp())
    bar_seconds = max(1, -(-(int(now.timestamp()) + 1 - start) // BARS))
    totals = list(failures.since(since).values_list("key").annotate(Count("pk"), Max("failed_at")))
    largest = sorted(totals, key=lambda total: (-total[1], -total[2], total[0]))[:most]
    keys = [key for key, _, _ in largest]
    # A key belongs to one namespace, so the reader may see all that has it.
    shown = (failures if most is None else Failure.objects.filter(key__in=keys)).since(since)
    bar = Least((F("failed_at") - start) / bar_seconds, BARS - 1)
    lists = shown.values_list("key").annotate(bars=_Listed(bar), sources=_Listed("source"), hosts=_Listed("host"))
    counts = {key: [Counter(msgspec.json.decode(column)) for column in columns] for key, *columns in lists}
    newest = {failure.key: failure for failure in _newest(keys, start)}
    groups = []
    for key in (key for key in keys if key in newest and key in counts):
        failure = newest[key]
        bars, templates, nodes = counts[key]
        groups.append(
            FailureGroup(
                key=key,
                cluster=failure.cluster.name,
                namespace=failure.namespace,
                title=failure.cause.title,
                step=failure.step,
                reason=failure.reason,
                exit_code=failure.exit_code,
                message=failure.pattern,
                count=bars.total(),
                first_seen=datetime.fromtimestamp(failure.first, UTC),
                last_seen=failure.time,
                is_new=failure.before is None or failure.before < start - NEW_AFTER.total_seconds(),
                was_shut_down=failure.was_shut_down,
                bars=[bars[bar] for bar in range(BARS)],
                templates=_tallies(templates),
                nodes=_tallies(nodes),
                latest_run=failure.name,
            )
        )
    return FailureGroups(since, bar_seconds, sum(size for _, size, _ in totals), len(totals), groups)


def still_failed(failures: FailureQuerySet) -> WorkflowQuerySet:
    """Return their runs, without those that have been retried or resubmitted since, by Refloat or by anyone."""
    later = Workflow.objects.filter(
        name=OuterRef("name"),
        namespace=OuterRef("namespace"),
        cluster=OuterRef("cluster"),
        created_at__gte=OuterRef("created_at"),
        pk__gt=OuterRef("pk"),
    )
    copies = Workflow.objects.filter(
        label_set__labels__key=resubmission.RESUBMITTED_FROM,
        label_set__labels__value=OuterRef("name"),
        namespace=OuterRef("namespace"),
        cluster=OuterRef("cluster"),
        created_at__gte=OuterRef("finished_at"),
    )
    # Its copy may not be stored yet.
    resubmits = Action.objects.filter(
        workflow=OuterRef("pk"), name=resubmission.NAME, created_at__gte=OuterRef("finished_at")
    )
    resubmits = resubmits.exclude(outcome__in=(Action.Outcome.FAILED, Action.Outcome.SKIPPED))
    return Workflow.objects.filter(
        ~Exists(later), ~Exists(copies), ~Exists(resubmits), pk__in=failures.values("pk"), phase__in=BAD
    )


class _Listed(Aggregate):
    """A group's values as JSON. Counting them here is quicker than the database's sort for each column."""

    function = "json_group_array"
    output_field: "TextField[str, str]" = TextField()

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, template="to_json(array_agg(%(expressions)s))::text")


def _newest(keys: list[str], start: int) -> Iterator[Any]:
    """Yield each group's newest failure, with the time of its `first`, and that of its last `before` the window."""
    alike = Failure.objects.filter(key=OuterRef("key"))
    for at in range(0, len(keys), _AT_ONCE):
        # Each is one step in the index, however large the group.
        newest = "(SELECT workflow_id FROM reconciler_failure WHERE key = %s ORDER BY failed_at DESC LIMIT 1)"
        some = keys[at : at + _AT_ONCE]
        yield from (
            Failure.objects.filter(pk__in=RawSQL(", ".join([newest] * len(some)), some))
            .select_related("cluster")
            .annotate(
                name=F("workflow__name"),
                first=Subquery(alike.order_by("failed_at").values("failed_at")[:1]),
                before=Subquery(alike.filter(failed_at__lt=start).order_by("-failed_at").values("failed_at")[:1]),
            )
        )


def _tallies(counts: Counter[str]) -> list[Tally]:
    return [Tally(name, size) for name, size in counts.most_common(_MOST_NAMES) if name]


def start_of(written: str, now: datetime) -> datetime:
    """Read how far back to look, such as 12h."""
    length = given_duration(written)
    if not timedelta(minutes=1) <= length <= LONGEST_WINDOW:
        raise RefloatError(f"Failures are grouped over at least 1m and at most {LONGEST_WINDOW.days}d.")
    return now - length
