"""The shapes of /api/v1."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec
from ninja import Field, Schema
from pydantic import create_model

from console.api.base import Body
from console.services.pace import Pace
from reconciler import Actor, RefloatError, models
from reconciler.actions.crons.choosing import cron_definitions
from reconciler.actions.definition import Arguments
from reconciler.actions.offers import definitions
from reconciler.actions.previews import Preview, WriteRecord
from reconciler.argo import Question, RunIdentity
from reconciler.rules import FindingRecord, RemedyRecord
from reconciler.utils import clock


class Finding(Schema):
    kind: str
    certainty: str
    since: datetime
    cause: str
    summary: str
    evidence: list[str]
    nodes: list[str]
    remedies: list[RemedyRecord]

    @classmethod
    def of(cls, record: FindingRecord) -> "Finding":
        return cls.model_validate(msgspec.to_builtins(record) | {"evidence": [fact.text for fact in record.evidence]})


class WorkflowName(Schema):
    cluster: str = Field(validation_alias="cluster.name")
    namespace: str
    name: str
    uid: str


class Workflow(WorkflowName):
    title: str | None = Field(description="From its annotation, or its name in Kubeflow.")
    phase: str
    message: str
    steps_done: int
    steps_total: int
    template: str
    cron: str
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    is_deleting: bool
    gone_at: datetime | None = Field(description="When it left the cluster. Null while it is live.")
    stuck_kind: str = Field(description="The kind of its root cause. Empty when it is not stuck.")
    problem: str = Field(description="Why the object cannot be read. Usually empty.")
    why: str = Field(description="What an unfinished run is waiting for, or why a failed one failed.")
    pace: Pace | None = Field(None, description="How long it usually takes. Null once it has finished.")

    @staticmethod
    def resolve_why(row: models.Workflow, context: dict[str, Any]) -> str:
        return _why_of(row, context["request"].auth)

    @classmethod
    def plain(cls, row: models.Workflow, actor: Actor, pace: Pace | None) -> dict[str, Any]:
        """The same without validation, which would be half of the time that a list takes."""
        columns = vars(row)
        worked_out = {"cluster": row.cluster.name, "why": _why_of(row, actor), "pace": pace and vars(pace)}
        return {name: columns.get(name) for name in cls.model_fields} | worked_out


def _why_of(row: models.Workflow, actor: Actor) -> str:
    why = row.why_for(actor)
    return why.sentence(clock.now()) if why else ""


class Approval(Schema):
    node: str
    step: str
    questions: list[Question]


class WorkflowDetail(Workflow):
    identity: RunIdentity
    approvals: list[Approval] = Field(description="The suspend steps that wait, and the values that each asks for.")
    findings: list[Finding] = Field(validation_alias="shown_findings")
    warnings: list[Finding] = Field(validation_alias="shown_warnings")
    manifest: dict[str, Any]


class Remark(Schema):
    actor: str
    what: str
    text: str
    until: datetime | None
    created_at: datetime


class Incident(Schema):
    id: int
    category: str = Field(description="stuck, late, failing, schedule or approval")
    cause_key: str = Field(description="Open incidents with the same one are one cause.")
    workflow: WorkflowName | None = Field(description="Null only in the category schedule.")
    cron: WorkflowName | None
    state: str = Field(description="open, repaired or cleared")
    opened_at: datetime
    closed_at: datetime | None
    repaired_by: int | None = Field(validation_alias="repaired_by_id", description="An action's ID.")
    finding: Finding
    standing: str = Field(description="due, held, manual, acknowledged, muted or ignored; only a root cause has one")
    verdict: str = Field(description="What the policy will do about it, or why not.")
    verdict_until: datetime | None
    acknowledged_by: str
    muted_until: datetime | None
    remarks: list[Remark]

    @staticmethod
    def resolve_finding(incident: models.Incident, context: dict[str, Any]) -> Finding:
        return Finding.of(incident.finding_for(context["request"].auth))


@dataclass(frozen=True)
class SentWrite(WriteRecord):
    """`result` is applied, conflict, not found, refused or unknown; for a dry run, checked or not checked."""

    result: str


class Action(Schema):
    id: int
    workflow: WorkflowName | None = Field(description="Null only for an action on a CronWorkflow.")
    cron: WorkflowName | None
    name: str
    kind: str
    follows: int | None = Field(validation_alias="follows_id")
    batch: int | None = Field(validation_alias="batch_id")
    actor: str
    door: str = Field(description="page, api, command or unattended")
    token: str = Field(description="The label of the token that was used, if any.")
    kubernetes_user: str
    reason: str
    state: str = Field(description="queued, writing, verifying or ended")
    outcome: str = Field(description="verified, unverified, failed or skipped; empty until it has ended")
    detail: str
    created_at: datetime
    ended_at: datetime | None
    preview: Preview
    writes: list[SentWrite]
    new_run: str | None = Field(description="The UID of the run that it created, once that has been seen.")

    @staticmethod
    def resolve_new_run(action: models.Action) -> str | None:
        return (action.goal or {}).get("uid") or None


_PARAMS: list[Any] = [
    {"title": name, "properties": action.fields} for name, action in (definitions() | cron_definitions()).items()
]


class WithParams(Body):
    params: dict[str, Any] = Field(
        {},
        description="The action's parameters, by name.",
        json_schema_extra={"anyOf": _PARAMS},
    )
    argument: str = Field("", description="Instead of params, the value of the first parameter.")

    @property
    def arguments(self) -> Arguments:
        if self.params and self.argument:
            raise RefloatError("Send either params or argument.")
        return self.params or self.argument


class ActionRequest(WithParams):
    name: str = Field(description="An action's or a remedy's name, or `repair` for the recommended remedy.")
    reason: str = ""
    dry_run: bool = Field(False, description="Answer with the preview, and change nothing.")
    fingerprint: str | None = Field(None, description="From the preview. Needed for anything that is not safe.")


class Paged(Schema):
    next_cursor: str | None


def paged(name: str, item: Any) -> type[Paged]:
    """The shape of a Page of these, under the name that it has in OpenAPI."""
    return create_model(name, __base__=Paged, items=(list[item], Field(validation_alias="rows")))
