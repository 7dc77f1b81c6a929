"""Writing the whole database as JSON Lines. docs/deploy/archive.md describes the format."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from django.db import connection

from reconciler.archive.tables import END, FORMAT, KIND, RUN, TABLES, Table
from reconciler.models import decompress
from reconciler.utils import clock

_BATCH = 100


def export(write: Callable[[bytes], object], progress: Callable[[int, int], None]) -> Counter[str]:
    """As the database was at one moment, while others go on writing to it."""

    def line(record: object) -> None:
        write(msgspec.json.encode(record) + b"\n")

    counts = Counter[str]()
    with _snapshot():
        total = sum(table.model.objects.count() for table in TABLES)
        line({"kind": KIND, "format": FORMAT, "exported_at": clock.now()})
        for table in TABLES:
            for record in _records(table):
                line(record)
                counts[table.name] += 1
                progress(counts.total(), total)
    line({"table": END, "id": counts.total()})
    return counts


def _records(table: Table) -> Iterator[dict[str, Any]]:
    columns = list(table.fields)
    extra = {RUN: ["body__manifest", "body__pods"]}.get(table.name, [])
    # There are too many runs for a reader to remember their IDs.
    extra += ["workflow__cluster", "workflow__uid"] if "workflow" in columns else []
    rows = table.model.objects.order_by("pk").values("pk", *columns, *extra)
    last = 0
    while batch := list(rows.filter(pk__gt=last)[:_BATCH]):
        for row in batch:
            record = {"table": table.name, "id": (last := row["pk"]), "fields": {name: row[name] for name in columns}}
            if "workflow" in columns:
                record["fields"]["workflow"] = [row["workflow__cluster"], row["workflow__uid"]]
            if table.name == RUN:
                record |= {part: _on_one_line(row[f"body__{part}"]) for part in ("manifest", "pods")}
            yield record


def _on_one_line(compressed: bytes) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.format(decompress(compressed), indent=-1))


@contextmanager
def _snapshot() -> Iterator[None]:
    """Not Django's `atomic`, which on SQLite would keep every writer out."""
    with connection.cursor() as cursor:
        cursor.execute("BEGIN" if connection.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")
