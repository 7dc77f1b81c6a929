"""Kubernetes Events of a run and its pods. They are read when asked for, and never stored."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_GET

from console.live.regions import View
from console.pages.workflow.node_panel import describe_node
from console.services.events import events_of, read_events
from console.services.runs import find_run, load_run

_MOST_IN_PANEL = 20


@require_GET
def of_run(request: HttpRequest, **place: str) -> HttpResponse:
    return render(request, "workflow/event_list.html", events_of(find_run(View.of(request, **place))))


@require_GET
def of_node(request: HttpRequest, **place: str) -> HttpResponse:
    row = find_run(View.of(request, **place))
    if not (pod := describe_node(load_run(row), request.GET.get("node", "")).get("pod")):
        return HttpResponse()
    context = read_events(row, {pod.meta.uid}, [f"involvedObject.uid={pod.meta.uid}"], _MOST_IN_PANEL)
    return render(request, "workflow/node_events.html", context)


urls = [path("events/", of_run, name="workflow-events"), path("events/node/", of_node, name="workflow-node-events")]
