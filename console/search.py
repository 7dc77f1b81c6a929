"""Which workflows a list shows. The page and the API read the same query string with this form."""

from typing import Any

from django import forms

from reconciler.actors import Actor
from reconciler.models import Workflow
from reconciler.models.paging import CursorError, Page, page_of
from reconciler.models.workflow import WorkflowQuerySet
from reconciler.rules.rule import catalogue

PHASES = ("Pending", "Running", "Succeeded", "Failed", "Error", "Unknown")
ANY_KIND = "any"


def _kinds() -> list[tuple[str, str]]:
    return [("", "Stuck or not"), (ANY_KIND, "Stuck"), *((kind, rule.title) for kind, rule in catalogue().items())]


class WorkflowSearch(forms.Form):
    q = forms.CharField(label="Search", required=False, max_length=253)
    namespace = forms.CharField(required=False, max_length=253)
    phase = forms.ChoiceField(choices=[("", "Any phase"), *zip(PHASES, PHASES, strict=True)], required=False)
    kind = forms.ChoiceField(label="Stuck", choices=_kinds, required=False)
    cursor = forms.CharField(required=False)

    def matching(self, actor: Actor) -> WorkflowQuerySet:
        asked: dict[str, Any] = {name: value for name, value in self.cleaned_data.items() if value}
        rows = Workflow.objects.visible_to(actor)
        rows = rows.filter(**{name: asked[name] for name in ("namespace", "phase") if name in asked})
        if kind := asked.get("kind"):
            rows = rows.exclude(stuck_kind="") if kind == ANY_KIND else rows.filter(stuck_kind=kind)
        return rows.filter(name__contains=asked["q"].lower()) if "q" in asked else rows

    def page(self, actor: Actor, limit: int) -> Page[Workflow] | None:
        """None when the form has errors."""
        if self.is_valid():
            try:
                return page_of(
                    self.matching(actor).select_related("cluster"), "-created_at", self.cleaned_data["cursor"], limit
                )
            except CursorError as error:
                self.add_error("cursor", str(error))
        return None
