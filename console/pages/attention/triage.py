"""The home page: one ranked list of the causes that need someone now."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db.models import Min, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from console import site
from console.live.regions import Picture, View, paints, region
from console.services.crons import crons_for
from console.services.incident_trend import incident_trend
from console.services.shortlists import shortlist
from reconciler import Actor, Role
from reconciler.argo import Kind
from reconciler.history.groups import still_failed
from reconciler.incidents.causes import Cause, Member, causes_of, members_by_cause
from reconciler.incidents.failing import group_key_of
from reconciler.models import Action, Coverage, Failure, Incident, Workflow, WorkflowQuerySet
from reconciler.policy.authority import why_not_allowed
from reconciler.policy.verdicts import QUIET
from reconciler.rules import Category, catalogue, stuck_kinds
from reconciler.rules.failures import OUT_OF_MEMORY, QUIET_TIME
from reconciler.rules.why.sentences import CANNOT_TELL
from reconciler.utils import clock

_MOST_ROWS = 40
_MOST_ALIKE = 5  # causes of one kind; more are folded into one row, so that they bury no other
_MOST_WARNINGS = 8
_MOST_RECENT = 5
_NEWLY_FAILED = timedelta(hours=12)

Members = list[Member]


@dataclass(frozen=True)
class Row:
    cause: Cause
    folded: int  # how many causes it stands for, when that is more than one
    size: int  # their runs and crons
    may_act: bool
    out_of_memory: str  # the step, if its runs fail so


@require_GET
def page(request: HttpRequest) -> HttpResponse:
    return render(request, "triage/page.html", {"live": paint(View.of(request)).regions})


@paints("triage")
def paint(view: View) -> Picture:
    actor = view.actor
    clusters = site.current().cluster_ids
    incidents = Incident.objects.visible_to(actor).filter(cluster__in=clusters).leading()
    groups = members_by_cause(incidents.loud())
    quiet = incidents.filter(standing__in=QUIET).with_subjects().order_by("since")
    live = Workflow.objects.visible_to(actor).filter(cluster__in=clusters).live()
    context = _list(view, groups) | {"quiet": quiet.count()}
    recent = Action.objects.visible_to(actor).filter(cluster__in=clusters).for_display().order_by("-pk")[:_MOST_RECENT]
    return Picture.of(
        region("causes", "triage/causes.html", context if groups else context | _checked(actor, live)),
        region("quiet", "triage/quiet.html", {"quiet": shortlist(quiet, _MOST_ROWS, view.query, name="quiet")}),
        region("warnings", "triage/warnings.html", _worth_knowing(view, live)),
        region("recent", "triage/recent.html", {"actions": recent}),
        incident_trend(actor, clusters),
    )


def _list(view: View, groups: list[Members]) -> dict[str, Any]:
    kind = view.query.get("kind", "")
    rows = [[members] for members in groups if members[0].kind == kind] if kind else _folded(groups)
    shown = shortlist(rows, _MOST_ROWS, view.query)
    alike = {row[0][0].pk: row for row in shown.items}
    causes = causes_of([row[0] for row in shown.items], view.actor)
    failing = Failure.objects.filter(pk__in=[cause.lead.workflow_id for cause in causes if cause.failure_group])
    steps = dict(failing.filter(reason=OUT_OF_MEMORY).values_list("pk", "step"))
    categories = Counter(members[0].category for members in groups)
    return {
        "rows": [
            _row(cause, alike[cause.lead.pk], steps.get(cause.lead.workflow_id or 0, ""), view.actor)
            for cause in causes
        ],
        "page": shown,
        "kind": kind,
        "total": len(groups),
        "stuck": sum(member.category == Category.STUCK for members in groups for member in members),
        "categories": dict(categories),
    }


def _folded(groups: list[Members]) -> list[list[Members]]:
    """Return the causes of each row. One that several runs share, or that somebody has, is worth a row of its own."""

    def fold_of(members: Members) -> object:
        is_lone = len(members) == 1 and not members[0].acknowledged_by and members[0].category != Category.FAILING
        return members[0].kind if is_lone else members[0].pk

    sizes = Counter(map(fold_of, groups))
    rows: dict[object, list[Members]] = {}
    for members in groups:
        fold = fold_of(members)
        rows.setdefault(fold if sizes[fold] > _MOST_ALIKE else members[0].pk, []).append(members)
    return list(rows.values())


def _row(cause: Cause, alike: Sequence[Members], out_of_memory: str, actor: Actor) -> Row:
    may_act = not why_not_allowed(actor.at(cause.lead.cluster_id), Role.OPERATOR, cause.lead.namespace)
    return Row(cause, len(alike) if alike[1:] else 0, sum(map(len, alike)), may_act, out_of_memory)


def _checked(actor: Actor, live: WorkflowQuerySet) -> dict[str, Any]:
    """What a calm page rests on."""
    targets = site.current().targets_for(actor)
    served = Q(pk__in=[])
    for target in targets:
        served |= Q(cluster=target.cluster_id, namespace__in=target.namespaces)
    failures = Failure.objects.visible_to(actor).filter(was_shut_down=False).since(clock.now() - QUIET_TIME)
    return {
        "untold": live.filter(Q(why__text__startswith=CANNOT_TELL) | ~Q(problem="")).count(),
        "runs": live.count(),
        "kinds": len(catalogue()),
        "crons": crons_for(actor).count(),
        "are_crons_unseen": any(
            Kind.CRON in gaps for gaps in Coverage.objects.filter(served).values_list("gaps", flat=True)
        ),
        "failures": failures.count(),
        "checked_at": Coverage.objects.filter(served).aggregate(at=Min("fresh_at"))["at"],
    }


def _worth_knowing(view: View, live: WorkflowQuerySet) -> dict[str, Any]:
    """Those that are about time have a row above, or belong to a run that has."""
    warned = live.filter(warnings__isnull=False).order_by("-created_at").values_list("pk", "warnings")
    stuck = stuck_kinds()
    ids = [pk for pk, warnings in warned if any(warning["kind"] in stuck for warning in warnings or ())]
    shown = shortlist(ids, _MOST_WARNINGS, view.query, name="warned")
    rows = live.filter(pk__in=shown.items).order_by("-created_at")
    unreadable = live.filter(phase="Unknown").exclude(problem="").order_by("-created_at")
    return {
        "warned": shown,
        "warnings": [
            (row, warning) for row in rows for warning in row.warnings_for(view.actor) if warning.kind in stuck
        ],
        "out_of_memory": shortlist(_out_of_memory(view.actor), _MOST_WARNINGS, view.query, name="memory"),
        "unreadable": shortlist(unreadable, _MOST_WARNINGS, view.query, name="unreadable"),
    }


def _out_of_memory(actor: Actor) -> list[tuple[Failure, bool]]:
    """Return runs that lately failed so and are too few for an incident, each with whether the actor may retry it."""
    failures = Failure.objects.visible_to(actor).filter(cluster__in=site.current().cluster_ids, reason=OUT_OF_MEMORY)
    if not (recent := failures.since(clock.now() - _NEWLY_FAILED)).exists():
        return []
    told = {group_key_of(incident) for incident in Incident.objects.open().filter(category=Category.FAILING)}
    alone = recent.exclude(key__in=told)
    left = alone.filter(pk__in=still_failed(alone).values("pk")).select_related("workflow").order_by("-failed_at")
    return [
        (failure, not why_not_allowed(actor.at(failure.cluster_id), Role.OPERATOR, failure.namespace))
        for failure in left
    ]
