"""Links out to Argo's UI and to other tools."""

from datetime import datetime, timedelta
from urllib.parse import quote, urlencode

from django import template
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import path
from django.views.decorators.http import require_GET

from console import site
from console.live.regions import View
from console.services.runs import find_run, load_run
from console.templatetags.filters import run_url
from reconciler.actions.definition import Definition
from reconciler.actions.offers import definitions
from reconciler.argo import Node, Pod
from reconciler.models import Workflow
from reconciler.plans import timestamp
from reconciler.utils import clock

register = template.Library()

_ROUNDING = timedelta(seconds=1)  # Kubernetes drops fractions, which would hide a pod's last lines


@register.simple_tag
def workflow_links(row: Workflow) -> list[tuple[str, str]]:
    links = site.current().settings.workflow_links
    url = run_url(row, "workflow-link")
    return _to_argo(row) + [(link.label, f"{url}?{urlencode({'to': link.label})}") for link in links]


@register.simple_tag
def node_links(row: Workflow, node: Node | None, pod: Pod | None) -> list[tuple[str, str]]:
    found = _to_argo(row, nodeId=node.id) if node else []
    url = run_url(row, "workflow-link")
    if pod:
        links = site.current().settings.pod_links
        found += [(link.label, f"{url}?{urlencode({'to': link.label, 'node': pod.node_id})}") for link in links]
    return found


@require_GET
def leave(request: HttpRequest, **place: str) -> HttpResponse:
    """A template is filled in at the click, since the end of what still runs is now."""
    row = find_run(View.of(request, **place))
    here = site.current()
    values = {"cluster": row.cluster.name, "namespace": row.namespace, "name": row.name, "uid": row.uid}
    links = here.settings.workflow_links
    start = row.started_at
    end = row.finished_at
    if "node" in request.GET:
        if (pod := load_run(row).pods.get(request.GET["node"])) is None:
            raise Http404
        values |= {"pod": pod.meta.name, "pod_uid": pod.meta.uid, "node_id": pod.node_id, "host": pod.host}
        links = here.settings.pod_links
        start = pod.meta.creation_timestamp
        end = pod.ended_at if pod.has_ended else None
    if (link := next((link for link in links if link.label == request.GET.get("to")), None)) is None:
        raise Http404
    now = here.target_of(row.cluster).cluster.now() if row.cluster_id in here.cluster_ids else clock.now()
    values |= _times("start", start or row.created_at) | _times("end", (end or now) + _ROUNDING)
    return HttpResponseRedirect(link.filled(values))


def _to_argo(row: Workflow, **more: str) -> list[tuple[str, str]]:
    here = site.current()
    if row.cluster_id not in here.cluster_ids or not (url := here.target_of(row.cluster).settings.argo_url):
        return []
    place = f"{quote(row.namespace, safe='')}/{quote(row.name, safe='')}"
    return [("Argo UI", f"{url}/workflows/{place}?{urlencode({'uid': row.uid} | more)}")]


def _times(name: str, time: datetime) -> dict[str, str]:
    return {name: timestamp(time), f"{name}_ms": str(int(time.timestamp()) * 1000)}


urls = [path("link/", leave, name="workflow-link")]


@register.simple_tag
def bulk_actions() -> list[Definition]:
    return [definition for definition in definitions().values() if definition.is_in_bulk_bar]
