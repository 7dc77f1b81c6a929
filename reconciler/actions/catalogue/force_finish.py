from collections.abc import Iterator
from datetime import datetime

from reconciler.actions.definition import (
    UNREADABLE,
    BaseParams,
    Definition,
)
from reconciler.argo import (
    Case,
    Kind,
    Workflow,
    call_of,
    has_exit_hook,
    keys,
    mapping,
    mappings,
    steps_with_unrecorded_artifacts,
    text,
)
from reconciler.plans import Completes, Plan, merge, nodes_patch, outlook
from reconciler.plans.remedies import closing, pods, shutdown
from reconciler.rules import Diagnosis
from reconciler.utils import count, listed, quoted


class Action(Definition):
    """End a stuck workflow from outside, when no remedy helps. No exit handler runs, and no pod is stopped."""

    summary = "end a stuck workflow from outside, as a last resort"
    order = 80
    is_in_bulk_bar = False
    needs_stuck_run = True
    has_follow_ups = True

    def why_not(self, workflow: Workflow) -> str:
        if workflow.problem:
            return UNREADABLE
        is_finished = workflow.is_terminal and workflow.is_completed and workflow.status.finished_at
        return "It has already finished." if is_finished else ""

    def check(self, diagnosis: Diagnosis, params: BaseParams) -> None:
        super().check(diagnosis, params)
        if not diagnosis.stuck:
            waiting = "It is within its grace period and may still recover; wait, or pass --grace 0s."
            reason = waiting if diagnosis.pending else f"It is not stuck; {_instead(diagnosis.case)}"
            raise self.refusal(diagnosis.case.workflow, reason)

    def plan(self, diagnosis: Diagnosis, params: BaseParams, now: datetime) -> Plan:
        case = diagnosis.case
        workflow = case.workflow
        # The controller panics on a terminal phase that differs from the one that it gave.
        phase = workflow.status.phase if workflow.is_terminal else "Failed"
        # The TTL counts from now, and status.synchronization stays, since Argo releases the locks that it lists.
        patch = closing.completion(workflow, phase, now)
        endings = {} if workflow.is_offloaded else closing.cut_short(case, now)
        patch["status"] |= {"phase": phase, **nodes_patch(workflow, endings)}
        if not workflow.is_terminal:
            patch["status"]["message"] = "Force finished with Refloat"
        closed = f", with {count(len(endings), 'open node')} closed" if endings else ""
        gentler = tuple(plan for finding in diagnosis.stuck for plan in finding.remedies if plan.writes)
        return Plan(
            self.name,
            "Force finish",
            effects=(f"The run is recorded as {phase}{closed}, and `argo wait` returns.", *_afterwards(case)),
            costs=("Argo does not end the run itself, so its own last steps are skipped. This cannot be taken back.",),
            losses=(*_work_lost(case), *_left_behind(case)),
            writes=(
                merge(f"Set the phase to {phase}, finishedAt and the labels", Kind.WORKFLOW, workflow.meta, patch),
            ),
            goal=Completes(),
            cautions=("This run has a remedy of its own, which loses less. Try that first.",) if gentler else (),
            instead=gentler,
        )


def _instead(case: Case) -> str:
    if case.leftover_pods:
        return f"a pod of it still runs, and its remedy is {pods.DELETE_LEFTOVERS}."
    ways = [name for name in ("stop", "terminate") if not shutdown.why_no_shutdown(case.workflow, name)]
    return f"use {' or '.join(ways)}." if ways else "Argo is still ending it, so wait."


def _afterwards(case: Case) -> Iterator[str]:
    yield from (line for line in outlook.clean_up(case) if not line.startswith("Pod GC"))
    if case.workflow.cron:
        yield f"CronWorkflow {case.workflow.cron} may start its next run at once."


def _work_lost(case: Case) -> Iterator[str]:
    workflow = case.workflow
    if later := outlook.steps_to_come(workflow):
        yield f"These steps never run: {quoted(later)}."
    if not workflow.nodes and workflow.nodes_known:
        yield "None of its steps has run, and none will."
    if outlook.owes_exit_handler(workflow):
        yield "Its exit handler does not run, or is left unfinished."
    if mapping(workflow.effective_spec, "hooks").keys() - {"exit"}:
        yield "Its lifecycle hooks do not fire."
    hooked = [
        node.label
        for node in workflow.nodes.values()
        if node.type not in ("Skipped", "TaskGroup")
        and has_exit_hook(call_of(workflow, node) or {})
        and f"{node.name}.onExit" not in workflow.nodes_by_name
    ]
    if hooked:
        yield f"The exit hook of {quoted(sorted(hooked))} does not run."
    if unreported := sorted(workflow.nodes[key].label for key in workflow.unreported if key in workflow.nodes):
        yield f"Outputs that {quoted(unreported)} has yet to report are never recorded."
    if unrecorded := sorted(node.label for node in steps_with_unrecorded_artifacts(case)):
        yield f"Artifact GC may miss what {quoted(unrecorded)} uploaded."
    if workflow.meta.labels.get(keys.ARCHIVING) != "Pending":
        yield "This ending is not written to Argo's archive, if there is one."


def _left_behind(case: Case) -> Iterator[str]:
    workflow = case.workflow
    spec = workflow.effective_spec
    if alive := sorted(pod.meta.name for pod in case.pods if not pod.has_ended and not pod.is_gc):
        yield f"No pod is stopped. These go on until they end or are deleted: {listed(alive)}."
    if not case.knows(Kind.POD):
        yield "Its pods were not seen. Any that still run are not stopped."
    if workflow.is_offloaded:
        yield "Its nodes are offloaded to Argo's database, so the open ones stay open."
    if mapping(spec, "podGC"):
        yield "Pod GC does not run, so its pods stay until the workflow is deleted."
    if claims := [text(mapping(claim, "metadata").get("name")) for claim in mappings(spec.get("volumeClaimTemplates"))]:
        yield f"Its volume claims stay until the workflow is deleted: {quoted(claims)}."
    if "podDisruptionBudget" in spec:
        yield "Its disruption budget stays until the workflow is deleted, and may hold up the draining of a node."
    if case.task_results:
        yield "Its task results stay until the workflow is deleted."
    if held := _locks(workflow, "holding"):
        overlap = ", even while this run's pods still work" if alive else ""
        yield f"The next run may take {listed(held)}{overlap}. If Argo does not release it, restart the controller."
    if awaited := _locks(workflow, "waiting"):
        yield f"It may keep its place in the queue for {listed(awaited)}. If so, restart the controller."
    if keys.GC_FINALIZER in workflow.meta.finalizers:
        yield "While it has the artifact GC finalizer, it may keep its slot under the controller's parallelism limit."


def _locks(workflow: Workflow, state: str) -> list[str]:
    entries = (
        (kind, entry)
        for kind in ("mutex", "semaphore")
        for entry in mappings(mapping(workflow.status.synchronization, kind).get(state))
    )
    return sorted({f"{kind} {text(entry.get(kind))}" for kind, entry in entries})
