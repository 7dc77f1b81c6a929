"""Kubernetes Events of a run and its pods. They are read when asked for, and never stored."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_GET

from console.live.regions import View
from console.pages.workflow.node_panel import describe_node
from console.services import events, runs

_MOST_IN_PANEL = 20


@require_GET
def of_run(request: HttpRequest, **place: str) -> HttpResponse:
    return render(request, "workflow/event_list.html", events.events_of(runs.find_run(View.of(request, **place))))


@require_GET
def of_node(request: HttpRequest, **place: str) -> HttpResponse:
    row = runs.find_run(View.of(request, **place))
    if not (pod := describe_node(runs.load_run(row), request.GET.get("node", "")).get("pod")):
        return HttpResponse()
    context = events.read_events(row, {pod.meta.uid}, [f"involvedObject.uid={pod.meta.uid}"], _MOST_IN_PANEL)
    return render(request, "workflow/node_events.html", context)


urls = [path("events/", of_run, name="workflow-events"), path("events/node/", of_node, name="workflow-node-events")]
