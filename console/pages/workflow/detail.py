"""The page of one run."""

import re
from typing import Any

import msgspec
import yaml
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET

from console import site
from console.graph.items import natural_order
from console.graph.timeline import timeline_of
from console.live.memo import Memo
from console.live.regions import Picture, View, paints, region
from console.live.updates import remember
from console.pages.workflow import node_panel, node_search, trend
from console.pages.workflow.controls import actions_on, can_retry_a_step, controls, why_not_theirs
from console.services import downloads, dumps
from console.services.pace import paces_of
from console.services.runs import Run, blamed_in, drawing_of, find_run, load_run
from console.services.shortlists import shortlist
from console.templatetags.filters import run_url
from reconciler import RefloatError, argo
from reconciler.argo import BAD, Node, identity_of, mapping, step_path
from reconciler.models import Action, Baseline, Failure, Incident, IncidentQuerySet, Workflow
from reconciler.rules.why.failed import ON_REQUEST
from reconciler.rules.why.sentences import Why

TABS = {
    "graph": "Graph",
    "timeline": "Timeline",
    "logs": "Logs",
    "events": "Events",
    "yaml": "YAML",
    "history": "History",
}
_LONGEST_YAML_SHOWN = 500_000
_MOST_HISTORY = 100
_MOST_BARS = 200
_BARS_IN_SIGHT = 12
_CHILD_FAILED = re.compile(r"child '[^']*' failed")  # Argo's own message, which names the step by an ID

_yamls = Memo[str](8 * _LONGEST_YAML_SHOWN, weigh=len)


@require_GET
def page(request: HttpRequest, **place: str) -> HttpResponse:
    view = View.of(request, **place)
    row = find_run(view)
    picture = paint(view)
    tab = _tab(view)
    context: dict[str, Any] = {"row": row, "live": picture.regions, "tabs": TABS, "tab": tab}
    if picture.graph:
        context["graph"] = remember(picture.graph)
    return render(request, "workflow/page.html", context)


@require_GET
def by_name(request: HttpRequest, namespace: str, name: str) -> HttpResponse:
    """Names are reused, so this leads to the newest run that had the name."""
    return redirect(run_url(find_run(View.of(request, namespace=namespace, name=name))))


@require_GET
def graph(request: HttpRequest, **place: str) -> HttpResponse:
    view = View.of(request, **place)
    row = find_run(view)
    blamed = blamed_in(Incident.objects.findings_on(row, view.actor))
    if view.query.get("part") == "matches":
        return render(request, "workflow/matches.html", node_search.matches_in(load_run(row), view.query, blamed))
    drawing = drawing_of(row, blamed, view.query)
    return render(request, "workflow/scene.html", {"graph": remember(drawing)})


@require_GET
def manifest(request: HttpRequest, **place: str) -> HttpResponse:
    row = find_run(View.of(request, **place))
    return downloads.attachment(f"{row.name}.yaml", _as_yaml(load_run(row)), "application/yaml")


@require_GET
def dump(request: HttpRequest, **place: str) -> HttpResponse:
    row = find_run(view := View.of(request, **place))
    try:
        body = dumps.masked_dump(view.actor, row)
    except RefloatError as error:
        return render(request, "error.html", {"title": "No dump can be made", "text": error}, status=409)
    return downloads.attachment(f"{row.name}.dump.json", body, "application/json")


@paints("workflow")
def paint(view: View) -> Picture:
    row = find_run(view)
    run = load_run(row)
    tab = _tab(view)
    # Most runs have neither, and asking that is quicker than the queries for them.
    has_actions, has_incidents = row.has_rows_in(Action, Incident)
    findings = Incident.objects.findings_on(row, view.actor) if has_incidents else []
    latest = _latest(list(_actions_on(row, view)[:4])) if has_actions else []
    incident = _leading_incident(row, view) if has_incidents else None
    not_theirs = why_not_theirs(view.actor, row)
    is_acted_on = any(not action.outcome for action in latest)
    # Between a write and Argo's answer, the finding can offer remedies for a state that is about to pass.
    is_in_repair = any(action.kind and not action.outcome for action in latest)
    context = {
        "row": row,
        "workflow": run.workflow,
        "identity": identity_of(run.workflow),
        "findings": findings,
        "failure_group": _failure_group(row),
        "pace": paces_of([row]).get(row.pk),
        "out_of_reach": site.current().why_no_action(row),
        "why_no_remedy": not_theirs or ("Wait for the repair that is under way." if is_in_repair else ""),
    }
    handling = {
        "incident": incident,
        "others": Incident.objects.visible_to(view.actor).sharing_the_cause_of(incident).count() if incident else 0,
        "is_acted_on": is_acted_on,
        "is_brief": bool(incident and incident.standing in ("manual", "") and not incident.remarks.exists()),
        "may_write": not (not_theirs or view.actor.is_read_only),
    }
    # A finding that has just changed is within its grace period again, while its incident is still open.
    stuck_on = {finding.kind for finding in findings}
    warnings = [
        warning for warning in row.warnings_for(view.actor) if not (warning.is_pending and warning.kind in stuck_on)
    ]
    why = None if findings else _why(view, row)
    context["is_explained"] = bool(why and _CHILD_FAILED.fullmatch(row.message))
    regions = [
        region("heading", "workflow/heading.html", context),
        controls(view.actor, row, run, has_a_finding=bool(findings)),
        region("progress", "parts/progress.html", context, "span"),
        region("facts", "workflow/facts.html", context, "span"),
        region("identity", "workflow/identity.html", context),
        region("why", "parts/why.html", {"why": why}, "p"),
        region("findings", "workflow/findings.html", context | {"warnings": warnings}),
        region("handling", "workflow/handling.html", handling),
        region("activity", "workflow/activity.html", {"actions": latest, "is_stuck": bool(findings)}),
        trend.trend_of(row, view.actor),
    ]
    if tab == "timeline":
        regions.append(
            region("timeline", "workflow/timeline.html", context | _timeline(view, run, blamed_in(findings)))
        )
    if tab == "yaml":
        is_shown = len(run.workflow.raw) <= _LONGEST_YAML_SHOWN
        text = _yamls.get(row.copy_key, lambda: _as_yaml(run)) if is_shown else ""
        regions.append(region("yaml", "workflow/yaml.html", {"row": row, "yaml": text}))
    if tab == "history":
        incidents = _incidents_of(row, view).select_related("repaired_by").prefetch_related("remarks").order_by("-pk")
        history = {
            "actions": shortlist(_actions_on(row, view), _MOST_HISTORY, view.query, name="actions"),
            "incidents": shortlist(incidents, _MOST_HISTORY, view.query, name="incidents"),
        }
        regions.append(region("history", "workflow/history.html", history))
    if tab != "graph":
        return Picture.of(*regions)
    drawing = drawing_of(row, blamed_in(findings), view.query)
    node = node_panel.describe_node(run, view.query.get("node") or drawing.focus)
    node["usual"] = _usual(row, run, node.get("node"))
    node["actions"] = actions_on(node.get("node"), view.actor, row, run.workflow)
    node["can_retry"] = can_retry_a_step(view.actor, row, run.workflow)
    return Picture.of(*regions, region("node", "workflow/node.html", context | node), graph=drawing)


def _actions_on(row: Workflow, view: View) -> QuerySet[Action]:
    return Action.objects.visible_to(view.actor).filter(workflow=row).for_display().order_by("-pk")


def _incidents_of(row: Workflow, view: View) -> IncidentQuerySet:
    return Incident.objects.visible_to(view.actor).filter(workflow=row)


def _leading_incident(row: Workflow, view: View) -> Incident | None:
    incidents = _incidents_of(row, view)
    return incidents.roots().first() or incidents.leading().of_diagnoses().first()


def _failure_group(row: Workflow) -> str | None:
    return Failure.objects.filter(workflow=row).values_list("key", flat=True).first() if row.phase in BAD else None


def _timeline(view: View, run: Run, blamed: tuple[str, ...]) -> dict[str, Any]:
    """In the order of time, except that in a long one the steps in trouble are at the top."""
    if not (timeline := timeline_of(run.tree, run.pods, blamed)):
        return {}
    shown = shortlist(timeline.bars, _MOST_BARS, view.query)
    pinned = [bar for bar in shown.items if bar.is_in_trouble and shown.total > _BARS_IN_SIGHT]
    rest = sorted(shown.items[len(pinned) :], key=lambda bar: (bar.starts, natural_order(bar.item)))
    return {"timeline": timeline, "shown": shown, "bars": [*pinned, *rest]}


def _usual(row: Workflow, run: Run, node: Node | None) -> str:
    if node is None or node.type != "Pod" or node.daemoned:
        return ""
    stored = Baseline.objects.filter(
        series=row.series or "", cluster=row.cluster_id, step=step_path(run.workflow, node)
    )
    return stored.durations_by().get((), argo.Baseline()).usually


def _why(view: View, row: Workflow) -> Why | None:
    """Argo does not record who stopped a run, but the audit log does."""
    why = row.why_for(view.actor)
    if not (why and ON_REQUEST in why.text):
        return why
    stops = Action.objects.filter(workflow=row, name__regex="^(stop|terminate)", outcome=Action.Outcome.VERIFIED)
    actor = stops.order_by("-pk").values_list("actor", flat=True).first()
    return Why(why.text.replace(ON_REQUEST, f"by {actor}", 1)) if actor else why


def _tab(view: View) -> str:
    return tab if (tab := view.query.get("tab", "")) in TABS else "graph"


def _latest(newest_first: list[Action]) -> list[Action]:
    """The last action that someone asked for, and its follow-ups."""
    asked = next((index for index, action in enumerate(newest_first) if not action.follows_id), len(newest_first))
    return newest_first[: asked + 1][::-1]


def _as_yaml(run: Run) -> str:
    try:
        document = msgspec.json.decode(run.workflow.raw)
        mapping(document, "metadata").pop("managedFields", None)  # as kubectl does
        return yaml.dump(
            document, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper), allow_unicode=True, sort_keys=False
        )
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return run.workflow.raw.decode(errors="replace")  # JSON is YAML too
