"""/api/v1: the clusters, the kinds of stuck run, and diagnosing a dump."""

from datetime import datetime
from typing import Any

from ninja import Field, Router, Schema

from console.api import schemas
from console.api.base import ApiRequest
from console.services import dumps, fleet
from console.services.findings import report_for
from console.services.freshness import Freshness, freshness_for
from reconciler import RefloatError
from reconciler.doctor.fleet import FleetReport
from reconciler.rules import FindingRecord, every_kind, warnings_of
from reconciler.utils import storable

router = Router()
_A_DUMP = {"requestBody": {"required": True, "content": {"text/plain": {"schema": {"type": "string"}}}}}


class Clusters(Schema):
    clusters: list[Freshness]


class Kind(Schema):
    kind: str
    title: str
    remedies: list[str]
    help: str = Field(description="In Markdown.")


class Kinds(Schema):
    kinds: list[Kind]


class Diagnosis(Schema):
    namespace: str
    workflow: str
    findings: list[schemas.Finding]
    warnings: list[schemas.Finding]


class Diagnoses(Schema):
    workflows: list[Diagnosis]
    problems: list[str]


class PlacedFinding(schemas.Finding):
    namespace: str
    workflow: str = Field(description="Empty for a CronWorkflow's.")
    cron: str
    uid: str
    cause_key: str


class Untold(Schema):
    namespace: str
    workflow: str
    uid: str
    missing: list[str]


class Findings(Schema):
    now: datetime
    examined: int
    findings: list[PlacedFinding]
    warnings: list[PlacedFinding]
    cannot_tell: list[Untold]
    notes: list[str]


@router.get("/findings", response=Findings)
def list_findings(request: ApiRequest, cluster: str = "", namespaces: str = "") -> Any:
    """What `refloat diagnose -o json` prints, in the namespaces between commas. It fails while the view is stale."""
    report = report_for(request.auth, cluster, list(filter(None, storable(namespaces, 10_000).split(","))))
    return report.as_json() | {"now": report.now}


@router.get("/clusters", response=Clusters)
def list_clusters(request: ApiRequest) -> Any:
    """The served clusters, and how current Refloat's view of each is."""
    return {"clusters": freshness_for(request.auth)}


@router.get("/fleet", response=FleetReport)
def get_fleet(request: ApiRequest, cluster: str = "") -> FleetReport:
    """Controllers, locks, CronWorkflows and the doctor's report, read a moment ago; by default the first cluster's."""
    return fleet.fleet_report_for(request.auth, cluster)


@router.get("/kinds", response=Kinds)
def list_kinds(request: ApiRequest) -> Any:
    return {"kinds": list(every_kind().values())}


@router.post("/diagnoses", response=Diagnoses, openapi_extra=_A_DUMP)
def diagnose(request: ApiRequest, complete: bool = False) -> Any:
    """Diagnose the body, which is a file as `refloat diagnose` reads them. Nothing is stored."""
    if request.content_type == "multipart/form-data":
        raise RefloatError("Send the file itself as the body, as with `curl --data-binary @FILE`.")
    judged = dumps.diagnose_dumps([("The body", request.body)], complete)
    diagnoses, problems = judged.diagnoses, judged.problems
    if not diagnoses:
        raise RefloatError(" ".join(problems[:10]) or "The body holds no readable workflow.")
    described = [
        {
            "namespace": diagnosis.case.workflow.namespace,
            "workflow": diagnosis.case.workflow.name,
            "findings": [schemas.Finding.of(FindingRecord.of(finding)) for finding in diagnosis.stuck],
            "warnings": list(map(schemas.Finding.of, warnings_of(diagnosis))),
        }
        for diagnosis in diagnoses
    ]
    return {"workflows": described, "problems": problems}
