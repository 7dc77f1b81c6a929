"""A copy of a workflow that is being edited, with what the preview must say of the edits."""

from dataclasses import dataclass, field, replace

import msgspec

from reconciler.argo import Case, Difference, Json, Workflow, mapping
from reconciler.plans import Plan

STORED_SPEC = "storedWorkflowTemplateSpec"
STORED_TEMPLATES = "storedTemplates"
MOST_DIFFERENCES = 100


@dataclass
class Draft:
    case: Case
    document: Json
    differences: list[Difference] = field(default_factory=list)
    effects: list[str] = field(default_factory=list)
    costs: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    runs_code: bool = False
    needs_admin: bool = False

    @classmethod
    def of(cls, case: Case) -> "Draft":
        return cls(case, msgspec.json.decode(case.workflow.raw))

    @property
    def status(self) -> Json:
        return mapping(self.document, "status")

    def as_workflow(self) -> Workflow:
        """Its templates are the document's own, so editing one that is looked up in it edits the draft."""
        stored = {
            "stored_spec": self.status.get(STORED_SPEC),
            "stored_templates": mapping(self.status, STORED_TEMPLATES),
        }
        workflow = self.case.workflow
        return replace(
            workflow, spec=mapping(self.document, "spec"), status=msgspec.structs.replace(workflow.status, **stored)
        )

    def described_in(self, plan: Plan) -> Plan:
        hidden = len(self.differences) - MOST_DIFFERENCES
        return replace(
            plan,
            changes=tuple(self.differences[:MOST_DIFFERENCES]),
            effects=(
                *plan.effects,
                *dict.fromkeys(self.effects),
                *([f"{hidden:,} more changes are not listed."] if hidden > 0 else []),
            ),
            costs=(*plan.costs, *self.costs),
            cautions=(*plan.cautions, *self.cautions),
            runs_code=plan.runs_code or self.runs_code,
            needs_admin=plan.needs_admin or self.needs_admin,
        )
