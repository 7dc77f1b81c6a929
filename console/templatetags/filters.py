"""Template tags and filters."""

import re
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import msgspec
from django import template
from django.http import QueryDict
from django.urls import reverse
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe

from console import site
from console.graph.drawing import phase_class
from console.server.assets import asset_url, with_imports
from reconciler.audit.audit_log import OUTCOMES
from reconciler.models import Workflow
from reconciler.plans import timestamp
from reconciler.rules import catalogue
from reconciler.utils import format_duration

register = template.Library()
register.simple_tag(asset_url, name="asset")
register.filter(phase_class)

_LONGEST_JSON = 4000
_OUTCOME_ICONS = {
    "verified": "succeeded",
    "done": "succeeded",
    "unverified": "blamed",
    "skipped": "skipped",
    "failed": "failed",
    "refused": "error",
}


@register.simple_tag
def scripts(*modules: str) -> SafeString:
    """The scripts that every page has, and these."""
    names = with_imports("app", *modules)
    return format_html_join("", '<script type="module" src="{}"></script>', ((asset_url(name),) for name in names))


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html('<svg class="icon {0}" aria-hidden="true"><use href="#i-{0}"/></svg>', name)


@register.filter
def phase(name: str) -> SafeString:
    style = phase_class(name)
    return format_html('<span class="phase">{}{}</span>', icon(style), "Not started" if style == "planned" else name)


@register.filter
def place(row: Workflow) -> str:
    """Its namespace, after its cluster where that is not the only one served."""
    here = site.current()
    if here.cluster_ids == [row.cluster_id]:
        return row.namespace
    served = (target.cluster.identity.name for target in here.targets if target.cluster_id == row.cluster_id)
    return f"{next(served, None) or row.cluster.name}: {row.namespace}"


@register.filter
def outcome(name: str) -> SafeString:
    return format_html(
        '<span class="phase">{}{}</span>', icon(_OUTCOME_ICONS.get(name, "running")), OUTCOMES.get(name, "Under way")
    )


@register.filter
def with_cursor(query: QueryDict, cursor: str) -> str:
    return "?" + urlencode({name: value for name, value in (query.dict() | {"cursor": cursor}).items() if value})


@register.filter
def when(time: datetime | None, style: str = "ago") -> str:
    """The browser rewrites the text: "5 min ago", or with "for" a length of time, or with "exact" the clock."""
    if not time:
        return "–"
    fallback = f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
    return format_html('<time datetime="{}" data-style="{}">{}</time>', timestamp(time), style, fallback)


@register.simple_tag
def elapsed(start: datetime | None, end: datetime | None, is_running: bool = False) -> str:
    if start and end:
        return format_duration(end - start)
    return when(start, "for") if is_running else "–"


@register.filter
def seconds(length: int | None) -> str:
    return "–" if length is None else format_duration(timedelta(seconds=length))


@register.filter
def prose(text: str) -> SafeString:
    """Plain text, with what stands in backticks set as code."""
    return mark_safe(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text)))


@register.filter
def kind_title(kind: str) -> str:
    return catalogue()[kind].title if kind in catalogue() else kind


@register.filter
def pretty_json(value: object) -> str:
    text = msgspec.json.format(msgspec.json.encode(value)).decode()
    return text if len(text) <= _LONGEST_JSON else f"{text[:_LONGEST_JSON]}\n… ({len(text):,} characters in all)"


@register.simple_tag
def run_url(row: Workflow, view: str = "workflow", **more: str) -> str:
    return run_url_at(row.namespace, row.name, row.uid, view, **more)


@register.simple_tag
def run_url_at(namespace: str, name: str, uid: str, view: str = "workflow", **more: str) -> str:
    place = {"namespace": namespace, "name": name, "uid": uid}
    if not all(part and "/" not in part for part in place.values()):
        return reverse("workflows")  # it has no address, which must not take down the pages that list it
    return reverse(view, kwargs=place | more)
