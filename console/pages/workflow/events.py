"""Kubernetes Events of a run and its pods. They are read when asked for, and never stored."""

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_GET

from console.live.regions import View
from console.pages.workflow.node_panel import describe_node
from console.services import events, runs
from console.services.shortlists import shortlist
from reconciler.argo import Node
from reconciler.argo.objects.events import Event

_MOST_IN_PANEL = 20
_MOST_SHOWN = 200


@require_GET
def of_run(request: HttpRequest, **place: str) -> HttpResponse:
    context = events.events_of(runs.find_run(View.of(request, **place)))
    wanted = request.GET.get("words", "").casefold().split()

    def matches(event: Event, node: Node | None) -> bool:
        said = f"{event.type} {event.reason} {event.message} {event.subject.name} {node.label if node else ''}"
        return all(word in said.casefold() for word in wanted)

    rows = [row for row in context["rows"] if matches(*row)]
    shown = shortlist(rows, _MOST_SHOWN, request.GET, lambda row: row[0].type != "Warning")
    return render(request, "workflow/event_list.html", context | {"shown": shown})


@require_GET
def of_node(request: HttpRequest, **place: str) -> HttpResponse:
    row = runs.find_run(View.of(request, **place))
    if not (pod := describe_node(runs.load_run(row), request.GET.get("node", "")).get("pod")):
        return HttpResponse()
    context = events.read_events(row, {pod.meta.uid}, [f"involvedObject.uid={pod.meta.uid}"])
    shown = shortlist(context.get("events", ()), _MOST_IN_PANEL, QueryDict(), lambda event: event.type != "Warning")
    context |= {"events": shown.items, "hidden": shown.hidden, "pod": pod}
    return render(request, "workflow/node_events.html", context)


urls = [path("events/", of_run, name="workflow-events"), path("events/node/", of_node, name="workflow-node-events")]
