"""The Kubernetes events of a run."""

from typing import Any

from console import site
from console.services import logs, runs
from reconciler.argo import events_about
from reconciler.cluster import ClusterError, ForbiddenError
from reconciler.models import Workflow

_MOST_READ = 5000


def events_of(row: Workflow) -> dict[str, Any]:
    run = runs.load_run(row)
    pods = {pod.meta.uid: pod for pod in run.pods.values()}
    # A selector takes one UID, and the server scans the namespace for each. So the pods share one.
    selectors = [f"involvedObject.uid={row.uid}", *(["involvedObject.kind=Pod"] if pods else [])]
    context = read_events(row, {row.uid, *pods}, selectors)
    nodes = {uid: run.workflow.nodes.get(pod.node_id) for uid, pod in pods.items()}
    context["rows"] = [(event, nodes.get(event.subject.uid)) for event in context.get("events", ())]
    return context


def read_events(row: Workflow, uids: set[str], selectors: list[str]) -> dict[str, Any]:
    if why := logs.why_unreadable(row):
        return {"row": row, "why": why}
    cluster = site.current().target_of(row.cluster).cluster
    try:
        listings = [cluster.events(row.namespace, selector, _MOST_READ) for selector in selectors]
        is_cut = any(listing.is_cut for listing in listings)
        if is_cut:  # the warnings are then asked for by themselves
            listings += [cluster.events(row.namespace, f"{part},type=Warning", _MOST_READ) for part in selectors]
    except ClusterError as error:
        return {"row": row, "why": "forbidden" if isinstance(error, ForbiddenError) else "unreachable", "detail": error}
    found = events_about(uids, (raw for listing in listings for raw in listing.items))
    return {"row": row, "events": list({event.meta.uid: event for event in found}.values()), "is_cut": is_cut}
