"""Template tags and filters."""

import html
import re
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from itertools import islice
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
from reconciler.actions.offers import definitions
from reconciler.audit.audit_log import OUTCOMES
from reconciler.crons.ticks import PastTick
from reconciler.incidents.causes import Cause
from reconciler.incidents.failing import group_key_of, window_of
from reconciler.models import CronWorkflow, Incident, Workflow
from reconciler.plans import Safety, timestamp
from reconciler.rules import RemedyRecord, every_kind
from reconciler.utils import format_duration

register = template.Library()
register.simple_tag(asset_url, name="asset")
register.filter(phase_class)

_TALLEST_BAR = 24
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
def place(row: Workflow | CronWorkflow) -> str:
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
    """The browser rewrites the text: "5 min ago", or with "for" a length of time, with "exact" or "clock" the time."""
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
    return every_kind()[kind].title if kind in every_kind() else kind


@register.filter
def pretty_json(value: object) -> str:
    text = msgspec.json.format(msgspec.json.encode(value)).decode()
    return text if len(text) <= _LONGEST_JSON else f"{text[:_LONGEST_JSON]}\n… ({len(text):,} characters in all)"


@register.simple_tag
def run_url(row: Workflow | CronWorkflow, view: str = "workflow", **more: str) -> str:
    if isinstance(row, CronWorkflow):
        return reverse("cron", args=[row.namespace, row.name, row.uid])
    return run_url_at(row.namespace, row.name, row.uid, view, **more)


def group_url(incident: Incident) -> str:
    window = window_of(incident)
    return reverse("failure-group", args=[group_key_of(incident)], query={"since": window} if window else None)


@register.simple_tag
def cause_url(cause: Cause) -> str:
    if cause.failure_group:
        return group_url(cause.lead)
    return run_url(cause.lead.subject) if cause.is_of_one or not cause.key else reverse("cause", args=[cause.key])


@register.simple_tag
def cron_url(run: Workflow) -> str:
    """The page of its CronWorkflow, or the list of its runs once that has been deleted."""
    cron = CronWorkflow.objects.filter(namespace=run.namespace, name=run.cron, cluster=run.cluster_id).live().first()
    return run_url(cron) if cron else reverse("workflows", query={"cron": run.cron})


@register.simple_tag
def run_url_at(namespace: str, name: str, uid: str, view: str = "workflow", **more: str) -> str:
    place = {"namespace": namespace, "name": name, "uid": uid}
    if not all(part and "/" not in part for part in place.values()):
        return reverse("workflows")  # it has no address, which must not take down the pages that list it
    return reverse(view, kwargs=place | more)


@register.filter
def bars(counts: list[int]) -> SafeString:
    """A small chart, the oldest count first."""
    heights = [max(2, round(_TALLEST_BAR * count / max(counts))) if count else 0 for count in counts]
    strokes = "".join(f"M{index * 5 + 2} {_TALLEST_BAR}v-{height}" for index, height in enumerate(heights) if height)
    return format_html(
        '<svg class="bars" viewBox="0 0 {} {}" preserveAspectRatio="none" role="img" aria-label="{}">'
        '<path d="{}"/></svg>',
        len(counts) * 5 - 1,
        _TALLEST_BAR,
        "Over time: " + ", ".join(map(str, counts)),
        strokes,
    )


@register.filter
def strip(ticks: list[PastTick]) -> SafeString:
    """Each tick as a sign with a title. A list of crons has thousands, which a template's loop would draw slowly."""
    cells = "".join(
        f'<i class="is-{tick.state}" title="{str(tick.at)[:16]} UTC: {tick.state}. {html.escape(tick.why)}"></i>'
        for tick in ticks
    )
    states = Counter(tick.state for tick in ticks)
    label = ", ".join(f"{number} {state}" for state, number in states.items()) or "No tick yet"
    return format_html(
        '<span class="strip" role="img" aria-label="{}">{}</span>',
        label,
        mark_safe(cells),
    )


@register.filter
def in_its_zone(time: datetime) -> str:
    """Django would turn it into the server's."""
    return f"{time:%a %d %b %H:%M %Z}"


@register.filter
def first_pairs(values: Mapping[str, str], most: int) -> list[tuple[str, str]]:
    """In a template, `values.items` would find a parameter that is named items."""
    return list(islice(values.items(), most))


@register.filter
def has_a_dialog(remedy: RemedyRecord) -> bool:
    """Advice has one where an action of its name asks for what is missing."""
    return remedy.safety is not Safety.ADVICE or remedy.name in definitions()


@register.filter
def more_memory(step: str) -> str:
    """Return the query that has a retry double the memory of the step at this path."""
    return urlencode({"param-of_step": step, "param-memory": "2x"})


@register.simple_tag
def run_link(full_name: str) -> str:
    """A link to the newest run with this NS/NAME. A lock's status can name anything."""
    place = full_name.split("/")
    if len(place) != 2 or not all(place):
        return full_name
    return format_html('<a class="listed" href="{}">{}</a>', reverse("workflow-by-name", args=place), full_name)
