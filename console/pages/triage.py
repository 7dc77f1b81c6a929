"""The home page: what needs someone now, grouped by cause."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from console import site
from console.live.regions import Picture, View, paints, region
from console.services.incident_trend import incident_trend
from reconciler import Actor
from reconciler.models import Action, Incident, IncidentQuerySet, Workflow
from reconciler.policy.verdicts import QUIET
from reconciler.rules import FindingRecord
from reconciler.rules.why.sentences import CANNOT_TELL

_MOST_ROWS = 8
_MOST_CAUSES = 40
_MOST_RECENT = 5


@dataclass(frozen=True)
class Cause:
    kind: str  # empty when one thing holds them all, whatever kind of stuck that makes each
    text: str
    rows: list[tuple[Workflow, FindingRecord, Incident]]
    total: int


@require_GET
def page(request: HttpRequest) -> HttpResponse:
    return render(request, "triage/page.html", {"live": paint(View.of(request)).regions})


@paints("triage")
def paint(view: View) -> Picture:
    actor = view.actor
    clusters = site.current().cluster_ids
    incidents = Incident.objects.visible_to(actor).filter(cluster__in=clusters).roots()
    causes, stuck = _causes(incidents.loud(), actor)
    quiet = incidents.filter(standing__in=QUIET).select_related("workflow").order_by("since")
    quiet_total = quiet.count()
    live = Workflow.objects.visible_to(actor).filter(cluster__in=clusters).live()
    warned = live.filter(warnings__isnull=False).order_by("-created_at")[: _MOST_ROWS + 1]
    worth_knowing = {
        "warnings": [(row, warning) for row in warned for warning in row.warnings_for(actor)],
        "unreadable": live.filter(phase="Unknown").exclude(problem="")[:_MOST_ROWS],
    }
    recent = Action.objects.visible_to(actor).filter(cluster__in=clusters).for_display().order_by("-pk")[:_MOST_RECENT]
    context = {
        "shared": [cause for cause in causes if not cause.kind],
        "causes": [cause for cause in causes if cause.kind],
        "stuck": stuck,
        "quiet": quiet_total,
        "unlisted": stuck - sum(cause.total for cause in causes),
        "untold": 0 if stuck else live.filter(Q(why__text__startswith=CANNOT_TELL) | ~Q(problem="")).count(),
        "is_read_only": not actor.may_act_somewhere,
    }
    return Picture.of(
        region("causes", "triage/causes.html", context),
        region("quiet", "triage/quiet.html", {"incidents": quiet[:_MOST_CAUSES], "total": quiet_total}),
        region("warnings", "triage/warnings.html", worth_knowing),
        region("recent", "triage/recent.html", {"actions": recent}),
        incident_trend(actor, clusters),
    )


def _causes(incidents: IncidentQuerySet, actor: Actor) -> tuple[list[Cause], int]:
    """The largest, with those of one kind together; and how many workflows are stuck in all."""
    found = list(
        incidents.order_by("since", "pk").values_list("pk", "cluster", "kind", "finding__cause", "finding__is_shared")
    )
    sharers = Counter((cluster, cause) for _, cluster, _, cause, is_shared in found if is_shared)
    grouped = defaultdict(list)
    for pk, cluster, kind, cause, is_shared in found:
        is_one_thing = is_shared and sharers[cluster, cause] > 1
        grouped[("", str(cause), cluster) if is_one_thing else (kind, str(cause), 0)].append(pk)
    largest = sorted(grouped.items(), key=lambda group: -len(group[1]))[:_MOST_CAUSES]
    kinds = list(dict.fromkeys(kind for (kind, *_), _ in largest))
    largest.sort(key=lambda group: kinds.index(group[0][0]))
    shown = incidents.select_related("workflow").in_bulk([pk for _, pks in largest for pk in pks[:_MOST_ROWS]])
    rows = {pk: (incident.workflow, incident.finding_for(actor), incident) for pk, incident in shown.items()}
    causes = [Cause(kind, text, [rows[pk] for pk in pks if pk in rows], len(pks)) for (kind, text, _), pks in largest]
    return [cause for cause in causes if cause.rows], len(found)
