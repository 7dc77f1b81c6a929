"""Releasing a workflow from a finalizer, or helping artifact collection to do so."""

from collections.abc import Iterator
from dataclasses import replace

from reconciler.argo import Artifact, Case, Kind, Pod, keys, steps_with_unrecorded_artifacts, uncollected
from reconciler.plans import (
    CollectionIsRead,
    CollectionStarts,
    FinalizerGoes,
    LeftBehind,
    Plan,
    delete,
    drop_finalizer,
    merge,
)
from reconciler.utils import count, quoted

_SEEN_BY_THEN = 1.0  # seconds


def remove_finalizer(case: Case, finalizer: str) -> Plan:
    """The forced removal that a person asks for, of any finalizer on any workflow."""
    plan = remove_gc_finalizer(case) if finalizer == keys.GC_FINALIZER else _removal(case, finalizer)
    plan = replace(plan, name="remove-finalizer", title="Remove a finalizer", needs_admin=True)
    return plan.costing(f"Whatever clean-up {finalizer} stands for is skipped, and cannot be asked for again.")


def remove_gc_finalizer(case: Case) -> Plan:
    left = uncollected(case)
    plan = _removal(case, keys.GC_FINALIZER)
    return replace(
        plan,
        name="remove-gc-finalizer",
        title="Remove the artifact-gc finalizer",
        costs=(*_artifacts_at_risk(case, left), *plan.costs),
        losses=tuple(sorted(f"{artifact.location} ({artifact.node.label}: {artifact.name})" for artifact in left)),
    )


def release(case: Case) -> Plan:
    """Let a workflow go from a namespace that is being deleted. Its costs read the same for each workflow."""
    workflow = case.workflow
    left = uncollected(case)
    held = workflow.meta.finalizers
    file = f"left-behind/{workflow.namespace}.jsonl"
    records = tuple(
        {"workflow": workflow.name, "uid": workflow.meta.uid, "step": artifact.node.label, "name": artifact.name}
        | dict(zip(("bucket", "key"), artifact.bucket_and_key, strict=True))
        | {"location": artifact.location}
        for artifact in left
    )
    costs = [f"The clean-up that {name} stands for is skipped." for name in held]
    if left:
        costs.append(
            f"Artifacts stay in storage. Their buckets and keys are first saved to {case.fleet.settings.home / file}."
        )
    if not workflow.nodes_known or steps_with_unrecorded_artifacts(case):
        costs.append("It may also leave artifacts that are not on record, and so cannot be listed.")
    return Plan(
        "release",
        "Release it from its finalizers",
        effects=(
            "The workflow leaves the cluster, and the namespace follows once nothing else holds it.",
            "The namespace's RoleBindings are deleted with it, so this needs cluster-wide rights to patch workflows.",
        ),
        costs=tuple(costs),
        losses=tuple(sorted(artifact.location for artifact in left)),
        writes=(drop_finalizer(Kind.WORKFLOW, workflow.meta, *held),),
        goal=FinalizerGoes(held[0]),
        left_behind=LeftBehind(file, records) if records else None,
        needs_admin=True,
    )


def rerun_collection(case: Case, left: list[Artifact]) -> Plan:
    reset = {
        "podsRecouped": dict.fromkeys(case.workflow.status.gc.pods_recouped),
        "strategiesProcessed": dict.fromkeys(sorted({artifact.strategy for artifact in left}), False),
    }
    patch = {"status": {"artifactGCStatus": reset}}
    return Plan(
        "rerun-artifact-gc",
        "Run the collection again",
        effects=("Argo starts a new collection pod. It fails as before unless the cause has been fixed.",),
        costs=(
            f"It deletes {count(len(left), 'artifact')} from storage, and the earlier collection pod with its log.",
        ),
        losses=tuple(sorted(artifact.location for artifact in left)),
        writes=(
            *(delete("Delete the ended collection pod", Kind.POD, pod.meta) for pod in case.gc_pods),
            # A task that the controller still saw would be reused without its UID, and the new pod would be invalid.
            *(
                delete("Delete its task", Kind.GC_TASK, task.meta, _SEEN_BY_THEN if task is case.gc_tasks[-1] else 0)
                for task in case.gc_tasks
            ),
            merge("Mark the collection as not started", Kind.WORKFLOW, case.workflow.meta, patch),
        ),
        goal=CollectionStarts(tuple(pod.meta.uid for pod in case.gc_pods)),
    )


def label_gc_pods(case: Case, pods: list[Pod]) -> Plan:
    instance = case.workflow.meta.labels[keys.INSTANCE]
    patch = {"metadata": {"labels": {keys.INSTANCE: instance}}}
    return Plan(
        "label-gc-pod",
        "Show the collection pod to its controller",
        effects=("Argo reads the pod's results. If every artifact was deleted, it then lets the workflow go.",),
        writes=tuple(merge(f"Label it {keys.INSTANCE}={instance}", Kind.POD, pod.meta, patch) for pod in pods),
        goal=CollectionIsRead(tuple(pod.meta.name for pod in pods)),
    )


def _removal(case: Case, finalizer: str) -> Plan:
    others = [name for name in case.workflow.meta.finalizers if name != finalizer]
    if not case.workflow.is_deleting:
        effect = "The workflow stays. A later delete will not wait for this finalizer."
    elif others:
        effect = f"The workflow is still held by {quoted(others)}."
    else:
        effect = "The workflow leaves the cluster, with its pods and their logs. Refloat keeps a copy of the workflow."
    return Plan(
        "",
        "",
        effects=(effect,),
        costs=tuple(_harm_of_leaving(case)) if case.workflow.is_deleting else (),
        writes=(drop_finalizer(Kind.WORKFLOW, case.workflow.meta, finalizer),),
        goal=FinalizerGoes(finalizer),
    )


def _harm_of_leaving(case: Case) -> Iterator[str]:
    if not case.workflow.is_completed:
        yield "The run has not finished: its pods are killed, and its exit handler never runs."
    elif case.running_pods:
        yield "A pod of this run is still working, and is killed."
    if case.workflow.meta.labels.get(keys.ARCHIVING) == "Pending":
        yield "Argo has not archived this run yet, so it will be missing from Argo's archive."


def _artifacts_at_risk(case: Case, left: list[Artifact]) -> Iterator[str]:
    if left:
        yield f"It leaves {count(len(left), 'artifact')} in storage, which nothing will delete."
    if not case.workflow.nodes_known:
        yield "Its nodes cannot be read, so it may leave artifacts in storage that cannot be listed."
    if steps := steps_with_unrecorded_artifacts(case):
        yield f"{quoted(sorted(node.label for node in steps))} may have uploaded artifacts that are not on record."
