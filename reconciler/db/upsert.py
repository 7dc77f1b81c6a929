"""Storing many rows. Django's `bulk_create` spends three times as long on its SQL as the database does."""

import json
from collections.abc import Sequence
from datetime import UTC
from itertools import chain
from typing import Any

from django.db import connections, models

_MOST_ROWS = 500


def upsert(rows: Sequence[models.Model], unique: Sequence[str] = ()) -> None:
    """The rows are of one model. With `unique`, each replaces any that has those values, and is given its ID."""
    if not rows:
        return
    connection = connections["default"]
    meta = rows[0]._meta
    fields: list[Any] = [field for field in meta.concrete_fields if field is not meta.auto_field]
    quoted = {field.attname: connection.ops.quote_name(field.column) for field in fields}
    start = f"INSERT INTO {meta.db_table} ({', '.join(quoted.values())})"
    key = ", ".join(quoted[name] for name in unique)
    changes = ", ".join(f"{column} = excluded.{column}" for name, column in quoted.items() if name not in unique)
    end = f"ON CONFLICT ({key}) DO UPDATE SET {changes} RETURNING {meta.pk.column}, {key}" if unique else ""
    insert = _into_sqlite if connection.vendor == "sqlite" else _into_postgresql
    for at in range(0, len(rows), _MOST_ROWS):
        some = [vars(row) for row in rows[at : at + _MOST_ROWS]]
        found = insert(connection, start, {field: _column(field, some) for field in fields}, end)
        ids = {returned[1:]: returned[0] for returned in found}
        for row in some if unique else ():
            row[meta.pk.attname] = ids[tuple(row[name] for name in unique)]


def _column(field: Any, rows: list[dict[str, Any]]) -> list[Any]:
    values = [row[field.attname] for row in rows]
    if isinstance(field, models.JSONField):
        return [None if value is None else json.dumps(value, cls=field.encoder) for value in values]
    return values


def _into_sqlite(connection: Any, start: str, columns: dict[Any, list[Any]], end: str) -> list[Any]:
    """As one statement, since the text index is written out after each."""
    for field, values in columns.items():
        if isinstance(field, models.DateTimeField):
            texts = {time: time and str(time.astimezone(UTC)).removesuffix("+00:00") for time in set(values)}
            values[:] = map(texts.get, values)
    rows = list(zip(*columns.values(), strict=True))
    places = ", ".join([f"({', '.join('?' * len(columns))})"] * len(rows))
    connection.ensure_connection()
    with connection.wrap_database_errors:
        return list(connection.connection.execute(f"{start} VALUES {places} {end}", list(chain(*rows))).fetchall())


def _into_postgresql(connection: Any, start: str, columns: dict[Any, list[Any]], end: str) -> list[Any]:
    """As an array a column, which the server binds. Django's own cursor would spell each value out in the SQL."""
    arrays = ", ".join(
        f"%{'b' if any(value is not None for value in values) else 't'}::{field.db_type(connection)}[]"
        for field, values in columns.items()
    )
    connection.ensure_connection()
    with connection.wrap_database_errors, connection.Database.Cursor(connection.connection) as cursor:
        cursor.execute(f"{start} SELECT * FROM unnest({arrays}) {end}", list(columns.values()), prepare=False)
        return list(cursor.fetchall()) if end else []
