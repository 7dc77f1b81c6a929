"""The Logs tab: a list of steps, and one container's log as a stream or a file."""

import heapq
import json
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any

from django.db import connection
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest, StreamingHttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.urls import path
from django.views.decorators.http import require_GET

from console import site
from console.access.middleware import actor_afresh
from console.graph.items import Item
from console.live.regions import View
from console.server.relay import relayed
from console.services.logs import (
    DOWNLOAD_BYTES,
    NO_LOGS,
    container_log,
    find_pod,
    log_file,
    why_unreadable,
)
from console.services.runs import Run, find_run, load_run
from console.templatetags import links
from reconciler.argo import BAD, Pod
from reconciler.cluster import (
    LONGEST_LINE,
    ClusterError,
    ContainerLog,
    Cursor,
    ForbiddenError,
    Line,
    NotFoundError,
    NotStartedError,
)
from reconciler.conf import MOST_LOG_LINES
from reconciler.mirror.log_tails import kept_lines
from reconciler.models import Incident, Workflow
from reconciler.utils import clock

MOST_STEPS = 100
_SHOWN_MEGABYTES = 4
_RESPONSE_BYTES = 8_000_000  # daphne buffers all that a slow tab has not read; the tab asks again for the rest
_RESPONSE_SECONDS = 120  # so that a proxy which signs people in is asked again
_RECHECK_SECONDS = 1
_HEARTBEAT_SECONDS = 5
# GZipMiddleware would make each part a gzip file of its own, and a browser reads only the first.
_UNBUFFERED = {"Content-Encoding": "identity", "X-Accel-Buffering": "no", "Cache-Control": "no-store, no-transform"}


@require_GET
def tab(request: HttpRequest, **place: str) -> HttpResponse:
    view = View.of(request, **place)
    row = find_run(view)
    run = load_run(row)
    wanted = view.query.get("find", "").strip().lower()
    blamed = {node for finding in Incident.objects.findings_on(row, view.actor) for node in finding.nodes}
    failures = {item.id: index for index, item in enumerate(run.tree.failures)}

    def urgency(step: Item) -> tuple[object, ...]:
        failure = failures.get(step.id, len(failures))
        return step.id not in blamed, failure, step.phase != "Running", step.phase not in BAD, step.id not in run.pods

    selected = run.tree.items.get(view.query.get("node", ""))
    step = min(_steps_for(selected, run), key=urgency, default=selected)
    found = [step for step in _steps_for(None, run) if wanted in _words_of(step, run)]
    listed = heapq.nsmallest(MOST_STEPS, found, key=urgency)
    if step in found and step not in listed:
        listed.insert(0, step)
    context: dict[str, Any] = {"row": row, "step": step, "steps": listed, "unlisted": len(found) - len(listed)}
    if not view.actor.at(row.cluster_id).reads_logs(row.namespace):
        context["refusal"] = NO_LOGS
    elif step and (pod := run.pods.get(step.id)):
        asked = pod.container(view.query.get("container") or (selected.label if selected and selected != step else ""))
        context |= {"pod": pod, "container": asked.name if asked else _usual_container(pod)}
    context["caps"] = {
        "lines": MOST_LOG_LINES,
        "shown": _SHOWN_MEGABYTES,
        "line": LONGEST_LINE // 1000,
        "download": DOWNLOAD_BYTES // 1_000_000,
    }
    return render(request, "workflow/log_tab.html", context)


@require_GET
def stream(request: HttpRequest, pod_uid: str, container: str, **place: str) -> HttpResponse | StreamingHttpResponse:
    row = find_run(view := View.of(request, **place))
    pod = find_pod(view.actor, row, pod_uid, container)
    try:
        after = Cursor.parse(request.GET.get("after", ""))
    except ValueError:
        return HttpResponseBadRequest("`after` is not a place in a log.\n", content_type="text/plain")
    kept = None if after.stamp else kept_lines(row, pod, container)
    if why := why_unreadable(row):
        return HttpResponse(_fault(row, why, kept), content_type="text/event-stream")
    source = container_log(row, pod, container)
    messages = _while_allowed(request, row, _messages(row, source, after, kept))
    parts = relayed(messages, source.interrupt, _message(), _HEARTBEAT_SECONDS)
    return StreamingHttpResponse(parts, content_type="text/event-stream", headers=_UNBUFFERED)


@require_GET
def download(request: HttpRequest, pod_uid: str, container: str, **place: str) -> HttpResponse:
    row = find_run(view := View.of(request, **place))
    pod = find_pod(view.actor, row, pod_uid, container)
    try:
        return log_file(row, pod, container)
    except ClusterError as error:
        return render(request, "error.html", {"title": "This log cannot be downloaded", "text": error}, status=409)


def _steps_for(item: Item | None, run: Run) -> list[Item]:
    """The steps with a pod that are inside an item, or else around it, as for one container of a set."""
    related = [*item.walk(), *item.lineage()] if item else run.tree.items.values()
    return [relative for relative in related if relative.node and relative.node.type == "Pod"]


def _words_of(step: Item, run: Run) -> str:
    pod = run.pods.get(step.id)
    return f"{step.label}\n{step.phase}\n{pod.meta.name if pod else ''}".lower()


def _usual_container(pod: Pod) -> str:
    main = pod.container("main")
    if pod.failure and (pod.failure.is_init or not main):
        return pod.failure.name
    preparing = [container for container in pod.containers if container.is_init and container.state == "running"]
    if (
        preparing
        and pod.phase == "Pending"
        and all(container.state == "waiting" for container in pod.containers if not container.is_init)
    ):
        return preparing[-1].name
    return "main" if main or not pod.containers else pod.containers[-1].name


def _while_allowed(request: HttpRequest, row: Workflow, messages: Generator[bytes]) -> Iterator[bytes]:
    """Nothing more is sent once the reader has signed out or lost the right."""
    checked_at = clock.monotonic()
    with closing(messages):
        for message in messages:
            if clock.monotonic() - checked_at > _RECHECK_SECONDS:
                checked_at = clock.monotonic()
                actor = actor_afresh(request)
                connection.close()
                if not (actor and actor.at(row.cluster_id).reads_logs(row.namespace)):
                    return
            yield message


def _messages(row: Workflow, source: ContainerLog, after: Cursor, kept: list[Line] | None) -> Generator[bytes]:
    sent = 0
    deadline = clock.monotonic() + _RESPONSE_SECONDS
    try:
        with closing(source.follow(after, MOST_LOG_LINES)) as batches:
            for lines, cursor in batches:
                kept = None if lines else kept
                yield (message := _message(state="open", lines=lines, cursor=str(cursor)))
                if (sent := sent + len(message)) > _RESPONSE_BYTES or clock.monotonic() > deadline:
                    return
        if source.is_complete:
            yield _message(state="ended")
    except NotStartedError as error:
        yield _fault(row, "waiting" if error.may_start else "never", kept, str(error))
    except ClusterError as error:
        why = {NotFoundError: "gone", ForbiddenError: "forbidden"}.get(type(error), "unreachable")
        yield _fault(row, why, kept, str(error))


def _fault(row: Workflow, why: str, kept: list[Line] | None, detail: str = "") -> bytes:
    context = {
        "row": row,
        "why": why,
        "detail": detail,
        "is_kept": kept is not None,
        "settings": site.current().settings,
    }
    notice = render_to_string("workflow/log_notice.html", context)
    return _message(state=why if kept is None else "kept", notice=notice, lines=kept or [])


def _message(**fields: object) -> bytes:
    return b"data: " + json.dumps(fields).encode() + b"\n\n"


urls = [
    path("logs/", tab, name="workflow-logs"),
    path("logs/<str:pod_uid>/<str:container>/stream/", stream, name="workflow-log-stream"),
    path("logs/<str:pod_uid>/<str:container>/download/", download, name="workflow-log-download"),
    *links.urls,
]
