"""Cutting a list short: what is urgent comes first, and the rest is counted and can be reached.

`templates/parts/rest.html` draws the count and the links.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import QueryDict

T = TypeVar("T")


@dataclass(frozen=True)
class Shortlist(Generic[T]):
    items: list[T]
    first: int  # the place of the first item, from 1
    last: int
    total: int
    previous: str  # the query of that page, if there is one
    next: str

    @property
    def hidden(self) -> int:
        return self.total - len(self.items)


def shortlist(
    items: Iterable[T], size: int, query: QueryDict, rank: Callable[[T], Any] | None = None, name: str = "page"
) -> Shortlist[T]:
    """The lowest `rank` comes first; without one the items are in order already. `name` is its page in the query."""
    ordered = sorted(items, key=rank) if rank else items if isinstance(items, QuerySet) else list(items)
    page = Paginator(ordered, size).get_page(query.get(name))

    def link(number: int) -> str:
        other = query.copy()
        other[name] = str(number)
        return f"?{other.urlencode()}" if 1 <= number <= page.paginator.num_pages else ""

    places = (page.start_index(), page.end_index(), page.paginator.count)
    return Shortlist(list(page), *places, link(page.number - 1), link(page.number + 1))
