"""Paging by key. An offset would be slow deep in a list, and would skip or repeat rows as others arrive."""

import base64
from dataclasses import dataclass
from typing import Any, Generic

import msgspec
from django.core.exceptions import ValidationError
from django.db.models import Field, Q, QuerySet

from reconciler.errors import RefloatError
from reconciler.models.base import M

_LARGEST_INTEGER = 2**63 - 1


class CursorError(RefloatError):
    pass


@dataclass(frozen=True)
class Page(Generic[M]):
    rows: list[M]
    next_cursor: str | None


def page_of(rows: QuerySet[M], order: str, cursor: str, limit: int) -> Page[M]:
    """`order` is a column that is never null, with a leading minus for descending."""
    column, sign = order.removeprefix("-"), "-" if order.startswith("-") else ""
    if cursor:
        value, last_id = _decode(cursor, order, rows.model._meta.get_field(column))
        beyond = "lt" if sign else "gt"
        # The first condition repeats the second in a form that an index can start from.
        rows = rows.filter(
            Q(**{f"{column}__{beyond}e": value}), Q(**{f"{column}__{beyond}": value}) | Q(**{f"pk__{beyond}": last_id})
        )
    found = list(rows.order_by(order, f"{sign}pk")[: limit + 1])
    if len(found) <= limit:
        return Page(found, None)
    last = found[limit - 1]
    position = msgspec.json.encode([order, getattr(last, column), last.pk])
    return Page(found[:limit], base64.urlsafe_b64encode(position).decode().rstrip("="))


def _decode(cursor: str, order: str, field: Any) -> tuple[Any, int]:
    try:
        made_for, value, last_id = msgspec.json.decode(
            base64.urlsafe_b64decode(cursor + "=="), type=tuple[str, str | int, int]
        )
        numbers = [each for each in (value, last_id) if isinstance(each, int)]
        if made_for == order and isinstance(field, Field) and all(abs(each) <= _LARGEST_INTEGER for each in numbers):
            parsed = field.to_python(value)
            if parsed not in (None, "") and "\0" not in str(parsed):
                return parsed, last_id
    except (ValueError, TypeError, OverflowError, msgspec.DecodeError, ValidationError):
        pass
    raise CursorError("This cursor does not belong to this list; start again from the first page.")
