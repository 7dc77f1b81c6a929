"""A live page is a set of named regions of HTML. The page and its socket draw them with the same function."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.http import HttpRequest, QueryDict
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from console.access.middleware import actor_of
from console.graph.drawing import Drawing
from reconciler import Actor


@dataclass(frozen=True)
class Region:
    id: str
    digest: str
    html: SafeString

    def __str__(self) -> str:
        return self.html


@dataclass(frozen=True)
class View:
    """One reader's view of a page."""

    actor: Actor
    query: QueryDict
    arguments: Mapping[str, str] = field(default_factory=dict)  # from the URL's path
    shown: tuple[str, ...] | None = None  # the regions that an open tab has; None for a page being loaded

    @classmethod
    def of(cls, request: HttpRequest, **arguments: str) -> "View":
        return cls(actor_of(request), request.GET, arguments)

    @property
    def attempt(self) -> str:
        """What to audit if it is refused. A tab that is only kept current has attempted nothing."""
        return "view" if self.shown is None else ""

    def rows_shown(self, prefix: str) -> list[int]:
        """The IDs in the names of the tab's regions that have this prefix."""
        numbers = (name.removeprefix(prefix) for name in self.shown or () if name.startswith(prefix))
        return [int(number) for number in numbers if number.isdecimal() and len(number) < 18]


@dataclass(frozen=True)
class Picture:
    regions: Mapping[str, Region]
    graph: Drawing | None = None

    @classmethod
    def of(cls, *regions: Region, graph: Drawing | None = None) -> "Picture":
        return cls({region.id: region for region in regions}, graph)


Painter = Callable[[View], Picture]
PAINTERS: dict[str, Painter] = {}  # by URL name
CLOCKED: set[str] = set()


def paints(url_name: str, follows_the_clock: bool = False) -> Callable[[Painter], Painter]:
    """Only a page with a painter is marked as live. One that follows the clock is painted every few seconds."""
    CLOCKED.update([url_name] * follows_the_clock)
    return lambda painter: PAINTERS.setdefault(url_name, painter)


def region(region_id: str, template: str, context: Mapping[str, Any], tag: str = "div") -> Region:
    """A region holds no clock time and no CSRF token: it changes only when its facts do, and suits any tab."""
    inner = mark_safe(render_to_string(template, context).strip())
    digest = hashlib.blake2s(inner.encode(errors="replace"), digest_size=6).hexdigest()
    return Region(
        region_id, digest, format_html('<{0} id="{1}" data-live="{2}">{3}</{0}>', tag, region_id, digest, inner)
    )
