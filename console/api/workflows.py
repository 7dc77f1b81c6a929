"""/api/v1/workflows: runs, what they consist of, and acting on one."""

from datetime import datetime
from typing import Any

import msgspec
from django.http import HttpResponse
from ninja import Field, Router, Schema

from console.access.finding import visible_run
from console.api import schemas
from console.api.acting import IDEMPOTENCY_KEY, preview_or_queue
from console.api.base import ApiRequest, Limit, answering, api, parameters_of
from console.services import dumps, events, logs, runs
from console.services.comparing import RunComparison, compare
from console.services.pace import paces_of
from console.services.search import WorkflowSearch, problems_in
from reconciler import RefloatError
from reconciler.actions.previews import Preview
from reconciler.argo import identity_of, questions_of, step_facts, waiting_steps
from reconciler.cluster import ClusterError
from reconciler.models import Incident

router = Router()


class Container(Schema):
    name: str
    state: str
    exit_code: int | None
    reason: str
    message: str
    started_at: datetime | None
    finished_at: datetime | None


class Pod(Schema):
    name: str = Field(validation_alias="meta.name")
    uid: str = Field(validation_alias="meta.uid")
    node_id: str
    phase: str
    reason: str
    host: str
    containers: list[Container]


class Step(Schema):
    id: str
    name: str
    type: str
    phase: str
    message: str
    boundary_id: str
    children: list[str]
    started_at: datetime | None
    finished_at: datetime | None
    inputs: dict[str, Any] | None
    outputs: dict[str, Any] | None
    image: str
    resources: str = Field(description="In words.")
    host: str = Field(description="The Kubernetes node.")


class Graph(Schema):
    nodes: list[Step]
    pods: list[Pod] = Field(description="As last seen, also when they have been deleted since.")


class Event(Schema):
    kind: str = Field(validation_alias="subject.kind")
    name: str = Field(validation_alias="subject.name")
    type: str
    reason: str
    message: str
    times: int
    seen_at: datetime | None


class Events(Schema):
    events: list[Event] = Field(description="The newest first.")


@router.get(
    "/workflows",
    response=schemas.paged("Workflows", schemas.Workflow),
    openapi_extra={"parameters": parameters_of(WorkflowSearch)},
)
def list_workflows(request: ApiRequest, limit: Limit = 50) -> HttpResponse:
    """Live and archived runs, with the same filters as the page."""
    form = WorkflowSearch(request.GET)
    if (page := form.page(request.auth, limit)) is None:
        raise RefloatError(problems_in(form))
    paces = paces_of(page.rows)
    items = [schemas.Workflow.plain(row, request.auth, paces.get(row.pk)) for row in page.rows]
    return api.create_response(request, {"next_cursor": page.next_cursor, "items": items}, status=200)


@router.get("/workflows/{uid}", response=schemas.WorkflowDetail)
def get_workflow(request: ApiRequest, uid: str) -> Any:
    row: Any = visible_run(request.auth, "view", uid=uid)
    row.shown_findings = list(map(schemas.Finding.of, Incident.objects.findings_on(row, request.auth)))
    row.shown_warnings = list(map(schemas.Finding.of, row.warnings_for(request.auth)))
    row.pace = paces_of([row]).get(row.pk)
    workflow = runs.load_run(row).workflow
    row.identity = identity_of(workflow)
    row.approvals = [
        {"node": node.id, "step": node.label, "questions": questions_of(node)} for node in waiting_steps(workflow)
    ]
    row.manifest = msgspec.json.decode(workflow.raw)
    return row


@router.get("/workflows/{uid}/graph", response=Graph)
def get_graph(request: ApiRequest, uid: str) -> Any:
    """What the graph and the timeline are drawn from."""
    run = runs.load_run(visible_run(request.auth, "view", uid=uid))
    nodes = [
        msgspec.structs.asdict(node) | step_facts(run.workflow, node, run.pods.get(node.id))._asdict()
        for node in run.workflow.nodes.values()
    ]
    return {"nodes": nodes, "pods": list(run.pods.values())}


@router.get("/workflows/{uid}/compare/{other}", response=RunComparison)
def compare_workflows(request: ApiRequest, uid: str, other: str) -> RunComparison:
    """Any two runs side by side, the first on the left."""
    return compare(visible_run(request.auth, "view", uid=uid), visible_run(request.auth, "view", uid=other))


@router.get("/workflows/{uid}/events", response=Events)
def list_events(request: ApiRequest, uid: str) -> Any:
    """Kubernetes Events of the run and its pods."""
    found = events.events_of(visible_run(request.auth, "view", uid=uid))
    if "detail" in found:
        raise ClusterError(str(found["detail"]))
    return {"events": found.get("events", [])}


@router.get("/workflows/{uid}/logs/{pod_uid}/{container}", openapi_extra=answering("text/plain"))
def get_log(request: ApiRequest, uid: str, pod_uid: str, container: str) -> HttpResponse:
    """The first 20 MB, or the kept last lines of a pod that is gone."""
    row = visible_run(request.auth, "view", uid=uid)
    return logs.log_file(row, logs.find_pod(request.auth, row, pod_uid, container), container)


@router.get("/workflows/{uid}/dump", openapi_extra=answering("application/json"))
def get_dump(request: ApiRequest, uid: str) -> HttpResponse:
    """All that the run is judged by, masked for a bug report."""
    dump = dumps.masked_dump(request.auth, visible_run(request.auth, "view", uid=uid))
    return HttpResponse(dump, content_type="application/json")


@router.post("/workflows/{uid}/actions", response={200: Preview, 202: schemas.Action})
def act(request: ApiRequest, uid: str, body: schemas.ActionRequest, key: str = IDEMPOTENCY_KEY) -> Any:
    """Preview an action, or queue it. Poll the action until its state is `ended`."""
    row = visible_run(request.auth, "view" if body.dry_run else body.name, uid=uid)
    return preview_or_queue(request, row, body, key)
