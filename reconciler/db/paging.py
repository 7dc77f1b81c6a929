"""Paging by key. An offset would be slow deep in a list, and would skip or repeat rows as others arrive."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Field, Func, QuerySet, Value
from django.db.models.lookups import GreaterThan, LessThan

from reconciler import RefloatError

PAGE_SIZE = 50  # rows of a list in the console
M = TypeVar("M", bound=models.Model)
_LARGEST_INTEGER = 2**63 - 1


class CursorError(RefloatError):
    pass


@dataclass(frozen=True)
class Page(Generic[M]):
    rows: list[M]
    next_cursor: str | None


class _Row(Func):
    """(a, b, c), which both databases compare from an index."""

    template = "(%(expressions)s)"
    output_field: "Field[Any, Any]" = Field()


def page_of(rows: QuerySet[M], order: str, cursor: str, limit: int) -> Page[M]:
    """`order` is columns that are never null, with commas between them and a leading minus for descending."""
    return as_page(list(onward(rows, order, cursor)[: limit + 1]), order, limit)


def onward(rows: QuerySet[M], order: str, cursor: str) -> QuerySet[M]:
    """Those after the cursor, in order."""
    columns = columns_in(order)
    sign = "-" if order.startswith("-") else ""
    if cursor:
        position = _decode(cursor, order, [rows.model._meta.get_field(column) for column in columns])
        rows = rows.filter((LessThan if sign else GreaterThan)(_Row(*columns), _Row(*position)))
    return rows.order_by(*(sign + column for column in columns))


def as_page(found: list[M], order: str, limit: int) -> Page[M]:
    """`found` has one row beyond the limit when there is a next page."""
    if len(found) <= limit:
        return Page(found, None)
    position = msgspec.json.encode([order, *(getattr(found[limit - 1], column) for column in columns_in(order))])
    return Page(found[:limit], base64.urlsafe_b64encode(position).decode().rstrip("="))


def columns_in(order: str) -> list[str]:
    return list(dict.fromkeys([*order.removeprefix("-").split(","), "id"]))


def _decode(cursor: str, order: str, fields: Sequence[Any]) -> list[Value]:
    try:
        made_for, *values = msgspec.json.decode(base64.urlsafe_b64decode(cursor + "=="), type=list[str | int])
        parsed = [field.to_python(value) for field, value in zip(fields, values, strict=True)]
        if made_for == order and all(map(_is_storable, parsed)):
            return [Value(value, field) for field, value in zip(fields, parsed, strict=True)]
    except (ValueError, TypeError, OverflowError, msgspec.DecodeError, ValidationError):
        pass
    raise CursorError("This cursor does not belong to this list; start again from the first page.")


def _is_storable(value: object) -> bool:
    return abs(value) <= _LARGEST_INTEGER if isinstance(value, int) else bool(value) and "\0" not in str(value)
