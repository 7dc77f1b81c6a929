"""Kubernetes Events of a run and its pods. They are read when asked for, and never stored."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_GET

from console import site
from console.live.regions import View
from console.pages.workflow.node_panel import describe_node
from console.services.runs import find_run, load_run
from reconciler.argo.objects.events import events_about
from reconciler.cluster.errors import ClusterError, ForbiddenError
from reconciler.models import Workflow

MOST_SHOWN = 200
_MOST_IN_PANEL = 20
_MOST_READ = 5000


@require_GET
def of_run(request: HttpRequest, **place: str) -> HttpResponse:
    return render(request, "workflow/event_list.html", events_of(find_run(View.of(request, **place))))


def events_of(row: Workflow) -> dict[str, Any]:
    run = load_run(row)
    pods = {pod.meta.uid: pod for pod in run.pods.values()}
    # A selector takes one UID, and the server scans the namespace for each. So the pods share one.
    selectors = [f"involvedObject.uid={row.uid}", *(["involvedObject.kind=Pod"] if pods else [])]
    context = _read(row, {row.uid, *pods}, selectors, MOST_SHOWN)
    nodes = {uid: run.workflow.nodes.get(pod.node_id) for uid, pod in pods.items()}
    context["rows"] = [(event, nodes.get(event.subject.uid)) for event in context.get("events", ())]
    return context


@require_GET
def of_node(request: HttpRequest, **place: str) -> HttpResponse:
    row = find_run(View.of(request, **place))
    if not (pod := describe_node(load_run(row), request.GET.get("node", "")).get("pod")):
        return HttpResponse()
    context = _read(row, {pod.meta.uid}, [f"involvedObject.uid={pod.meta.uid}"], _MOST_IN_PANEL)
    return render(request, "workflow/node_events.html", context)


def _read(row: Workflow, uids: set[str], selectors: list[str], most: int) -> dict[str, Any]:
    here = site.current()
    if here.is_demo or row.cluster_id not in here.cluster_ids:
        return {"row": row, "why": "demo" if here.is_demo else "elsewhere"}
    try:
        listings = [here.target_of(row.cluster).cluster.events(row.namespace, each, _MOST_READ) for each in selectors]
    except ClusterError as error:
        return {"row": row, "why": "forbidden" if isinstance(error, ForbiddenError) else "unreachable", "detail": error}
    events = events_about(uids, (raw for listing in listings for raw in listing.items))
    is_cut = any(listing.is_cut for listing in listings)
    return {"row": row, "events": events[:most], "older": len(events[most:]), "is_cut": is_cut}


urls = [path("events/", of_run, name="workflow-events"), path("events/node/", of_node, name="workflow-node-events")]
