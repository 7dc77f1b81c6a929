from datetime import datetime, timedelta

from reconciler.argo import Artifact, Case, Kind, Workflow, drift_of, keys, mapping, template_of, uncollected
from reconciler.plans import CollectionStarts, Plan
from reconciler.plans.remedies import finalizers, secure, shutdown
from reconciler.rules import Finding, evidence, facts, rule
from reconciler.utils import count, listed, shortened

_GUESS = timedelta(minutes=10)


@rule(
    "Delete held by artifact GC",
    grace=timedelta(minutes=2),
    rank=50,
    remedies=("remove-gc-finalizer", "rerun-artifact-gc", "label-gc-pod", "collect-on-stored-template"),
)
def artifact_gc_finalizer(case: Case, now: datetime) -> Finding | None:
    """The workflow was deleted, but its `artifact-gc` finalizer is never removed.

    ## Why it happens

    Argo holds a deleted workflow until its artifacts are collected. It never lets go when:

    - there is nothing to collect (up to 3.5.10, and in any later version with `forceFinalizerRemoval`);
    - the collection pod failed, was refused or was deleted;
    - the controller has an instance ID, which it does not put on that pod, so that it never sees the pod end;
    - the run's template has changed under `templateReferencing: Secure`;
    - the run has not ended, and never will.

    ## How Refloat knows

    The workflow has a deletion time and the finalizer, and no collection pod is working. A deleted run that still makes
    progress is left alone, and so is a finished one that keeps the finalizer until someone deletes it.

    ## What to do

    - **Remove the finalizer** (`remove-gc-finalizer`), and no other. It needs confirmation when artifacts would stay in
      storage (the preview lists them), when the run has not finished, or when Argo has yet to archive it.
    - **Run the collection again** (`rerun-artifact-gc`), once the cause of its failure is fixed.
    - **Show the collection pod to its controller** (`label-gc-pod`) adds the missing instance label.
    - **Collect on the stored template** (`collect-on-stored-template`) waives Secure, so that the collection can start.

    ## What does not help

    Deleting again, with any grace period. Setting `forceFinalizerRemoval` when there are no artifacts. `argo delete
    --force` works, but removes every finalizer and does not say which artifacts it leaves.
    """
    workflow = case.workflow
    if keys.GC_FINALIZER not in workflow.meta.finalizers or any(not pod.has_ended for pod in case.gc_pods):
        return None
    if not workflow.is_deleting:
        return _bound_to_hang(case)
    if not workflow.is_terminal and (case.running_pods or (case.is_at_work and not _waits_for_a_person(workflow))):
        return None
    left = uncollected(case)
    cause, why, remedies, grace = _explain(case, left)
    error = workflow.condition("ArtifactGCError")
    # Not finishedAt: under Secure the controller rewrites it on every pass.
    ends = (workflow.meta.deletion_timestamp, case.last_step_at, *(pod.ended_at for pod in case.gc_pods))
    return Finding(
        since=facts.since(case, *ends),
        cause=cause,
        summary=f"The workflow was deleted, but its artifact-gc finalizer still holds it. {why}",
        evidence=evidence(
            *(f"Collection pod {pod.meta.name} has ended: {pod.ending}." for pod in case.gc_pods),
            f"Argo reports: {shortened(error.message)}" if error else None,
            f"{count(len(left), 'artifact')} not collected: {listed(artifact.location for artifact in left)}."
            if left
            else None,
            "No artifact on record is waiting to be collected." if not left and workflow.nodes_known else None,
        ),
        remedies=tuple(remedies),
        doubts=(*facts.unseen(case, Kind.POD), *facts.offloaded(case)),
        grace=grace,
    )


def _waits_for_a_person(workflow: Workflow) -> bool:
    pauses = (template_of(workflow, node) for node in workflow.live_nodes if node.type == "Suspend")
    return workflow.spec.get("suspend") is True or any(
        not mapping(pause, "suspend").get("duration") for pause in pauses
    )


def _explain(case: Case, left: list[Artifact]) -> tuple[str, str, list[Plan], timedelta | None]:
    workflow = case.workflow
    remove = finalizers.remove_gc_finalizer(case)
    if not workflow.is_terminal:
        state = "is suspended" if workflow.is_suspended else "has stopped moving"
        end = [] if workflow.shutdown == "Terminate" or workflow.spec.get("suspend") else [shutdown.terminate(case)]
        return (
            "Deleted before it ended",
            f"Collection waits for the run to end, and it {state}.",
            [*end, remove],
            _GUESS,
        )

    if workflow.instance and (hidden := [pod for pod in case.gc_pods if keys.INSTANCE not in pod.meta.labels]):
        why = "The collection pod has ended, but lacks the instance label by which its controller would see that."
        return "Collection pod unseen by its controller", why, [finalizers.label_gc_pods(case, hidden), remove], None

    drift = drift_of(case)
    is_secure = case.fleet.controller_of(workflow) is not None
    if not workflow.status.gc.strategies_processed.get("OnWorkflowDeletion"):
        if not (drift and drift.is_seen):
            return "Collection never started", "The controller has not started the collection.", [remove], _GUESS
        effects = (f"Argo collects {count(len(left), 'artifact')}, and lets the workflow go.",)
        goal = CollectionStarts(tuple(pod.meta.uid for pod in case.gc_pods))
        collect = secure.waive_secure(
            case, "collect-on-stored-template", "Collect on the stored template", effects, goal
        )
        why = f"Template {drift.template} has changed, and under Secure that keeps Argo from collecting."
        return "Template changed under Secure", why, [remove, collect], None if is_secure else _GUESS

    if not left:
        return "Nothing to collect", "There is nothing to collect, so Argo never removes it.", [remove], None
    can_rerun = case.knows(Kind.POD) and case.knows(Kind.GC_TASK) and not (drift and drift.is_seen and is_secure)
    rerun = [finalizers.rerun_collection(case, left)] if can_rerun else []
    if case.gc_pods or workflow.condition("ArtifactGCError"):
        return "Collection failed", "The collection failed, and Argo does not try again.", [remove, *rerun], None
    why = "The collection pod was refused or deleted, and Argo does not start another."
    return "Collection pod missing", why, [remove, *rerun], None


def _bound_to_hang(case: Case) -> Finding | None:
    workflow = case.workflow
    collected = workflow.status.gc.strategies_processed.get("OnWorkflowCompletion")
    if not (workflow.is_completed and workflow.nodes_known and collected) or case.gc_pods or uncollected(case):
        return None
    return Finding(
        since=facts.since(case, workflow.status.finished_at),
        cause="Nothing to collect",
        summary="It keeps its artifact-gc finalizer with nothing to collect, so deleting it will hang.",
        is_warning=True,
    )
