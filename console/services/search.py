"""Which workflows a list shows. The page, bulk actions and the API read the same query string with this form."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from django import forms
from django.db.models import QuerySet

from reconciler import Actor
from reconciler.db.paging import CursorError, Page
from reconciler.models import Wanted, Workflow, WorkflowQuerySet
from reconciler.rules import ANY_KIND, stuck_kinds
from reconciler.utils import SelectorError, Term, clock, parse_duration, parse_selector

PHASES = ("Pending", "Running", "Succeeded", "Failed", "Error", "Unknown")
SORTS = {
    "created": "created_at",
    "name": "name",
    "duration": "seconds",
    "namespace": "namespace,created_at",
    "phase": "phase,created_at",
}
DEFAULT_SORT = "-created"
_MOST_WORDS = 10
_ZONE = re.compile(r" (?:UTC|GMT)(?:([+-])(\d\d?)(?::(\d\d))?)?$")
_LOOKUPS = {
    "cluster": "cluster__name",
    "since": "created_at__gte",
    "until": "created_at__lte",
    "namespace": "namespace",
    "name": "name",
    "phase": "phase",
    "template": "template",
    "cron": "cron",
}


def _kinds() -> list[tuple[str, str]]:
    return [("", "Stuck or not"), (ANY_KIND, "Stuck"), *((kind, rule.title) for kind, rule in stuck_kinds().items())]


def text_field(label: str, placeholder: str = "", **attributes: str) -> dict[str, Any]:
    widget = forms.TextInput({"placeholder": placeholder, "autocomplete": "off", "spellcheck": "false", **attributes})
    return {"label": label, "required": False, "widget": widget}


def problems_in(form: forms.Form, by_label: bool = False) -> str:
    """A page names a field by its label, and the API by its parameter."""
    names = {name: form[name].label if by_label else name for name in form.errors}
    return " ".join(f"{names[name]}: {error}" for name, errors in form.errors.items() for error in errors)


class MomentField(forms.CharField):
    """A time, in UTC unless it has an offset, or a length of time ago. It reads each time that a page shows."""

    def __init__(self, is_an_end: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.is_an_end = is_an_end  # then a date stands for the end of that day

    def to_python(self, value: Any) -> Any:
        if not (text := super().to_python(value)):
            return None
        with suppress(ValueError):
            return clock.now() - parse_duration(text.removesuffix("ago"))
        if self.is_an_end and re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            text += " 23:59:59.999999"
        text = _ZONE.sub(lambda zone: f"{zone[1] or '+'}{zone[2] or '':0>2}:{zone[3] or '00'}", text)
        with suppress(ValueError, OverflowError):
            time = datetime.fromisoformat(text)
            return (time if time.tzinfo else time.replace(tzinfo=UTC)).astimezone(UTC)
        raise forms.ValidationError("Write a time like 2026-12-25 03:00 (UTC), or how long ago, like 90m or 7d.")


class WorkflowSearch(forms.Form):
    q = forms.CharField(
        max_length=253, **text_field("Search", "Name, title, parameter, image, message…", type="search")
    )
    namespace = forms.CharField(max_length=253, **text_field("Namespace", "Any", list="namespaces"))
    phase = forms.ChoiceField(choices=[("", "Any"), *zip(PHASES, PHASES, strict=True)], required=False)
    kind = forms.ChoiceField(label="Stuck", choices=_kinds, required=False)
    selector = forms.CharField(**text_field("Labels", "team=ml, env in (a,b)"))
    template = forms.CharField(max_length=253, **text_field("Template", "Any"))
    cron = forms.CharField(max_length=253, **text_field("CronWorkflow", "Any"))
    since = MomentField(**text_field("Created after", "24h, or a UTC time"))
    until = MomentField(is_an_end=True, **text_field("Created before", "2026-12-25 03:00"))
    where = forms.ChoiceField(
        choices=[("", "Live and archived"), ("live", "In the cluster"), ("archived", "Archived")], required=False
    )
    cluster = forms.CharField(max_length=253, **text_field("Cluster", "Any", list="clusters"))
    sort = forms.ChoiceField(
        choices=[(sign + name, name) for name in SORTS for sign in ("", "-")], required=False, widget=forms.HiddenInput
    )
    name = forms.CharField(max_length=253, required=False, widget=forms.HiddenInput)
    cursor = forms.CharField(required=False)

    def offer_present_kinds(self, actor: Actor) -> None:
        """Leave in the page's list only the kinds that some run is stuck on, and the one that is chosen."""
        stuck = Workflow.objects.visible_to(actor).filter(pk__in=_stuck_on("stuck_kind", ANY_KIND))
        offered = {"", ANY_KIND, self.data.get("kind"), *stuck.values_list("stuck_kind", flat=True)}
        self.fields["kind"].widget.choices = [choice for choice in _kinds() if choice[0] in offered]

    def clean_selector(self) -> list[Term]:
        try:
            return parse_selector(self.cleaned_data["selector"])
        except SelectorError as error:
            raise forms.ValidationError(str(error)) from None

    def clean(self) -> None:
        since = self.cleaned_data.get("since")
        until = self.cleaned_data.get("until")
        if since and until and since > until:
            self.add_error("until", "This is before the start of the range.")

    def matching(self, actor: Actor) -> WorkflowQuerySet:
        return self._wanted().among(self._filtered(actor))

    def page(self, actor: Actor, limit: int) -> Page[Workflow] | None:
        """None when the form has errors."""
        if self.is_valid():
            sort = self.cleaned_data["sort"] or DEFAULT_SORT
            rows = self._filtered(actor)
            column = sort.removeprefix("-")
            # Only the order of creation has an index for each filter.
            is_indexed = column == "created" or not any(self.cleaned_data[name] for name in _LOOKUPS)
            walked = rows if is_indexed else Workflow.objects.all()
            order = "-" * sort.startswith("-") + SORTS[column]
            try:
                return self._wanted().page(rows, walked, order, self.cleaned_data["cursor"], limit)
            except CursorError as error:
                self.add_error("cursor", str(error))
        return None

    def _wanted(self) -> Wanted:
        asked = self.cleaned_data
        return Wanted(asked["q"].split()[:_MOST_WORDS], asked["selector"], only_live=asked["where"] == "live")

    def _filtered(self, actor: Actor) -> WorkflowQuerySet:
        asked: dict[str, Any] = {name: value for name, value in self.cleaned_data.items() if value}
        rows = Workflow.objects.visible_to(actor).filter(erased_at=None)
        rows = rows.filter(**{lookup: asked[name] for name, lookup in _LOOKUPS.items() if name in asked})
        if kind := asked.get("kind"):
            stuck = _stuck_on("stuck_kind", kind)
            if asked.get("where") == "archived":
                stuck = stuck.union(_stuck_on("archived_kind", kind), all=True)
            rows = rows.filter(pk__in=stuck)
        return rows.exclude(gone_at=None) if asked.get("where") == "archived" else rows


def _stuck_on(column: str, kind: str) -> QuerySet[Workflow, Any]:
    """As a list of IDs, which is read from the small index of such runs."""
    rows = Workflow.objects.exclude(**{column: ""})
    return (rows if kind == ANY_KIND else rows.filter(**{column: kind})).values("pk")
