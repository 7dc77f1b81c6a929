"""Reading the audit log: Actions and Occurrences as one list, the newest first."""

import csv
import heapq
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
from django.db.models import Q, QuerySet

from reconciler import Actor
from reconciler.db.paging import CursorError
from reconciler.models import Action, Occurrence

OUTCOMES = {**dict(Action.Outcome.choices), **dict(Occurrence.Outcome.choices)}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")


@dataclass(frozen=True)
class Entry:
    """These fields are the keys of its JSON, and the columns of its CSV."""

    id: str
    time: datetime
    actor: str
    door: str
    address: str
    action: str
    outcome: str  # empty while an Action is under way
    cluster: str
    namespace: str
    workflow: str
    uid: str
    reason: str
    detail: str
    title: str
    action_id: int | None
    token: str


@dataclass(frozen=True)
class Filters:
    person: str = ""
    workflow: str = ""  # NAME, NAMESPACE/NAME or a UID
    action: str = ""
    outcome: str = ""
    since: datetime | None = None
    until: datetime | None = None


def page(actor: Actor, filters: Filters, cursor: str, limit: int) -> tuple[list[Entry], str | None]:
    """The entries after the cursor, and the cursor of the next page."""
    actions = Action.objects.visible_to(actor).select_related("workflow", "cluster").defer("case_before", "writes")
    others = Occurrence.objects.visible_to(actor).select_related("cluster")
    found = heapq.merge(
        map(_of_action, _chosen(actions, "a", "workflow__", filters, cursor)[: limit + 1]),
        map(_of_occurrence, _chosen(others, "o", "workflow_", filters, cursor)[: limit + 1]),
        key=lambda entry: (entry.time, entry.id[0], int(entry.id[1:])),
        reverse=True,
    )
    entries = list(found)
    if len(entries) <= limit:
        return entries, None
    last = entries[limit - 1]
    return entries[:limit], f"{(last.time - _EPOCH) // _TICK}{last.id}"


def every(actor: Actor, filters: Filters) -> Iterator[Entry]:
    cursor: str | None = ""
    while cursor is not None:
        entries, cursor = page(actor, filters, cursor, 500)
        yield from entries


def as_json_lines(entries: Iterable[Entry]) -> Iterator[bytes]:
    return (msgspec.json.encode(entry) + b"\n" for entry in entries)


def as_csv(entries: Iterable[Entry]) -> Iterator[bytes]:
    yield "\ufeff".encode() + _csv_row(Entry.__annotations__)  # without the mark, Excel does not take it for UTF-8
    for entry in entries:
        yield _csv_row(msgspec.to_builtins(entry).values())


EXPORTS = {"jsonl": (as_json_lines, "application/x-ndjson"), "csv": (as_csv, "text/csv; charset=utf-8")}


def _csv_row(values: Iterable[object]) -> bytes:
    """Every cell is quoted, and one that a spreadsheet would take for a formula gets an apostrophe."""
    line = io.StringIO()
    texts = ("" if value is None else str(value) for value in values)
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow("'" + text if _FORMULA.match(text) else text for text in texts)
    return line.getvalue().encode()


def _chosen(rows: QuerySet[Any], letter: str, of_run: str, filters: Filters, cursor: str) -> QuerySet[Any]:
    exact = {"actor__iexact": filters.person, "outcome": filters.outcome}
    times = {"created_at__gte": filters.since, "created_at__lte": filters.until}
    rows = rows.filter(**{lookup: value for lookup, value in (exact | times).items() if value})
    if filters.action:
        as_shown = Q(preview__title__iexact=filters.action) if rows.model is Action else Q()
        rows = rows.filter(Q(name="-".join(filters.action.lower().split())) | as_shown)
    if filters.workflow:
        namespace, _, name = filters.workflow.rpartition("/")
        named = Q(**{f"{of_run}name": name}) | (Q(cron__name=name) if rows.model is Action else Q())
        named &= Q(namespace=namespace) if namespace else Q()
        rows = rows.filter(named | Q(**{f"{of_run}uid": filters.workflow}))
    if cursor:
        if not (found := re.fullmatch(r"(\d{1,17})([ao])(\d{1,18})", cursor, re.ASCII)):
            raise CursorError("This cursor does not belong to this list; start again from the first page.")
        time = _EPOCH + int(found[1]) * _TICK
        at_that_time = Q(pk__lt=int(found[3])) if letter == found[2] else Q(pk__isnull=letter > found[2])
        rows = rows.filter(Q(created_at__lt=time) | at_that_time, created_at__lte=time)
    return rows.order_by("-created_at", "-pk")


def _of_action(row: Action) -> Entry:
    return Entry(
        id=f"a{row.pk}",
        time=row.created_at,
        actor=row.actor,
        door=row.door,
        address=row.address,
        action=row.name,
        outcome=row.outcome,
        cluster=row.cluster.name,
        namespace=row.namespace,
        workflow=row.subject.name,
        uid=row.workflow.uid if row.workflow else "",
        reason=row.reason,
        detail=row.detail,
        title=row.preview["title"],
        action_id=row.pk,
        token=row.token,
    )


def _of_occurrence(row: Occurrence) -> Entry:
    return Entry(
        id=f"o{row.pk}",
        time=row.created_at,
        actor=row.actor,
        door=row.door,
        address=row.address,
        action=row.name,
        outcome=row.outcome,
        cluster=str(row.cluster or ""),
        namespace=row.namespace,
        workflow=row.workflow_name,
        uid=row.workflow_uid,
        reason=row.reason,
        detail=row.detail,
        title=row.name.replace("-", " ").capitalize(),
        action_id=None,
        token=row.token,
    )
