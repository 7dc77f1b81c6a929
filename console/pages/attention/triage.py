"""The home page: one ranked list of the causes that need someone now."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Min, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from console import site
from console.live.regions import Picture, View, paints, region
from console.services.crons import crons_for
from console.services.incident_trend import incident_trend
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
        region("quiet", "triage/quiet.html", {"incidents": quiet[:_MOST_ROWS], "total": context["quiet"]}),
        region("warnings", "triage/warnings.html", _worth_knowing(actor, live)),
        region("recent", "triage/recent.html", {"actions": recent}),
        incident_trend(actor, clusters),
    )


def _list(view: View, groups: list[Members]) -> dict[str, Any]:
    kind = view.query.get("kind", "")
    rows = [[members] for members in groups if members[0].kind == kind] if kind else _folded(groups)
    shown = Paginator(rows, _MOST_ROWS).get_page(view.query.get("page"))
    alike = {row[0][0].pk: row for row in shown}
    causes = causes_of([row[0] for row in shown], view.actor)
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


def _worth_knowing(actor: Actor, live: WorkflowQuerySet) -> dict[str, Any]:
    """Those that are about time have a row above, or belong to a run that has."""
    warned = live.filter(warnings__isnull=False).order_by("-created_at")[: 5 * _MOST_WARNINGS]
    stuck = stuck_kinds()
    warnings = [(row, warning) for row in warned for warning in row.warnings_for(actor) if warning.kind in stuck]
    return {
        "warnings": warnings[: _MOST_WARNINGS + 1],
        "out_of_memory": _out_of_memory(actor),
        "unreadable": live.filter(phase="Unknown").exclude(problem="")[:_MOST_WARNINGS],
    }


def _out_of_memory(actor: Actor) -> list[tuple[Failure, bool]]:
    """Return runs that lately failed so and are too few for an incident, each with whether the actor may retry it."""
    failures = Failure.objects.visible_to(actor).filter(cluster__in=site.current().cluster_ids, reason=OUT_OF_MEMORY)
    newest = failures.since(clock.now() - _NEWLY_FAILED).select_related("workflow").order_by("-failed_at")
    if not (recent := list(newest[: 5 * _MOST_WARNINGS])):
        return []
    told = {group_key_of(incident) for incident in Incident.objects.open().filter(category=Category.FAILING)}
    alone = Failure.objects.filter(pk__in=[failure.pk for failure in recent if failure.key not in told])
    left = set(still_failed(alone).values_list("pk", flat=True))
    return [
        (failure, not why_not_allowed(actor.at(failure.cluster_id), Role.OPERATOR, failure.namespace))
        for failure in recent
        if failure.pk in left
    ][:_MOST_WARNINGS]
