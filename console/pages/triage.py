"""The home page: what needs someone now, grouped by cause."""

from collections import defaultdict
from dataclasses import dataclass

from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from console import site
from console.live.regions import Picture, View, paints, region
from reconciler.models import Action, Incident, Workflow
from reconciler.rules.records import FindingRecord

_MOST_ROWS = 8
_MOST_CAUSES = 20
_MOST_RECENT = 5


@dataclass(frozen=True)
class Cause:
    kind: str
    text: str
    rows: list[tuple[Workflow, FindingRecord]]
    total: int

    @property
    def is_shared(self) -> bool:
        """One thing holds them all, so they are one item."""
        return self.total > 1 and bool(self.rows) and self.rows[0][1].is_shared


@require_GET
def page(request: HttpRequest) -> HttpResponse:
    return render(request, "triage/page.html", {"live": paint(View.of(request)).regions})


@paints("triage")
def paint(view: View) -> Picture:
    actor, cluster = view.actor, site.current().target.cluster_id
    incidents = Incident.objects.visible_to(actor).filter(cluster=cluster).open().filter(kind=F("workflow__stuck_kind"))
    grouped = defaultdict(list)
    for pk, kind, cause in incidents.order_by("since", "pk").values_list("pk", "kind", "finding__cause"):
        grouped[kind, str(cause)].append(pk)
    largest = sorted(grouped.items(), key=lambda group: -len(group[1]))[:_MOST_CAUSES]
    kinds = list(dict.fromkeys(kind for (kind, _), _ in largest))
    largest.sort(key=lambda group: kinds.index(group[0][0]))
    shown = incidents.select_related("workflow").in_bulk([pk for _, pks in largest for pk in pks[:_MOST_ROWS]])
    causes = [
        Cause(
            kind,
            text,
            [(shown[pk].workflow, shown[pk].finding_for(actor)) for pk in pks[:_MOST_ROWS] if pk in shown],
            len(pks),
        )
        for (kind, text), pks in largest
    ]
    stuck = sum(map(len, grouped.values()))
    live = Workflow.objects.visible_to(actor).filter(cluster=cluster).live()
    warned = live.filter(warnings__isnull=False).order_by("-created_at")[: _MOST_ROWS + 1]
    unreadable = live.filter(phase="Unknown").exclude(problem="")[:_MOST_ROWS]
    worth_knowing = {
        "warnings": [(row, each) for row in warned for each in row.warnings_for(actor)],
        "unreadable": unreadable,
    }
    recent = Action.objects.visible_to(actor).filter(cluster=cluster).for_display().order_by("-pk")[:_MOST_RECENT]
    counts = {"stuck": stuck, "unlisted": stuck - sum(cause.total for cause in causes)}
    return Picture.of(
        region("causes", "triage/causes.html", {"causes": causes, "is_read_only": not actor.may_write} | counts),
        region("warnings", "triage/warnings.html", worth_knowing),
        region("recent", "triage/recent.html", {"actions": recent}),
    )
