"""/api/v1: the clusters, the kinds of stuck run, and diagnosing a dump."""

from typing import Any

from ninja import Field, Router, Schema

from console.api import schemas
from console.api.base import ApiRequest
from console.services import dumps, fleet
from console.services.freshness import Freshness, freshness_for
from reconciler import RefloatError
from reconciler.doctor.fleet import FleetReport
from reconciler.rules import FindingRecord, every_kind, warnings_of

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
    diagnoses, problems = dumps.diagnose_dumps([("The body", request.body)], complete)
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
