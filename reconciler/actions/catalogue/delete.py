"""Delete, written as the `argo` command writes it. It never forces: finalizers stay."""

from collections.abc import Iterator
from datetime import datetime

from reconciler.actions.definition import (
    UNREADABLE,
    BaseParams,
    Definition,
)
from reconciler.argo import Case, Kind, Workflow, keys, mapping, mappings, text, uncollected, uses_collection
from reconciler.plans import Goes, Plan, outlook, writes
from reconciler.rules import Diagnosis
from reconciler.utils import quoted


class Action(Definition):
    """Delete a workflow with its pods. No exit handler runs, and no finalizer is removed."""

    summary = "delete a workflow with its pods"
    order = 90

    def why_not(self, workflow: Workflow) -> str:
        if workflow.problem:
            return UNREADABLE
        if not workflow.is_deleting:
            return ""
        held = f", and waits for {quoted(workflow.meta.finalizers)}" if workflow.meta.finalizers else ""
        return f"It is already being deleted{held}."

    def plan(self, diagnosis: Diagnosis, params: BaseParams, now: datetime) -> Plan:
        case = diagnosis.case
        return Plan(
            self.name,
            "Delete",
            effects=tuple(_effects(case)),
            costs=(*_costs(case), *_artifact_costs(case)),
            losses=tuple(sorted({artifact.location for artifact in uncollected(case)})),
            writes=(writes.delete("Delete the workflow", Kind.WORKFLOW, case.workflow.meta),),
            goal=Goes(),
        )


def _effects(case: Case) -> Iterator[str]:
    if held := case.workflow.meta.finalizers:
        yield f"It is marked for deletion, and stays until it is released by {quoted(held)}. No finalizer is removed."
        if not case.workflow.is_completed:
            yield "Until then Argo may go on running it. To end it at once, terminate it first."
    else:
        yield "It leaves the cluster at once."
        if not case.workflow.is_completed:
            yield from outlook.what_is_cut_short(case)
    yield "Refloat keeps a copy of the workflow."


def _costs(case: Case) -> Iterator[str]:
    """None holds a count, so that a run which merely goes on costs no more than was agreed."""
    yield "Its pods and their logs go with it, and Argo can no longer retry it."
    if not case.workflow.is_completed:
        yield "The run has not finished: running steps are killed, and the rest never start."
        if outlook.owes_exit_handler(case.workflow):
            yield "Its exit handler is skipped or killed, so its clean-up is not done."
    elif case.running_pods:
        yield "A pod of this run is still working, and is killed."
    claims = mappings(case.workflow.effective_spec.get("volumeClaimTemplates"))
    if names := [text(mapping(claim, "metadata").get("name")) for claim in claims]:
        yield f"Any volume claim left from {quoted(names)} is deleted, with its data."
    if case.workflow.meta.labels.get(keys.ARCHIVING) == "Pending":
        yield "Argo has not archived this run yet, so it may be missing from Argo's archive."


def _artifact_costs(case: Case) -> Iterator[str]:
    if keys.GC_FINALIZER in case.workflow.meta.finalizers:
        yield "Artifact GC deletes its artifacts from storage."
        if not case.workflow.nodes_known:
            yield "Its nodes are offloaded to Argo's database, so those artifacts cannot be listed."
    elif uncollected(case) or (not case.workflow.nodes_known and uses_collection(case.workflow)):
        yield "It has no artifact-gc finalizer, so its artifacts stay in storage, where nothing will delete them."
