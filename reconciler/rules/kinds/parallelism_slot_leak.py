from dataclasses import replace
from datetime import datetime, timedelta

from reconciler.argo import ALL_NAMESPACES, Case, Slots, is_postponed, namespace_limit, slots_of
from reconciler.plans import Plan, advice, refloat
from reconciler.plans.remedies import admission
from reconciler.rules import Finding, evidence, facts, queues, rule
from reconciler.rules.waits import On, finding_of, overdue
from reconciler.utils import count

_FLOOR = timedelta(minutes=5)


@rule(
    "Parallelism slots kept by finished runs",
    grace=timedelta(minutes=10),
    rank=63,
    remedies=("delete-finished-runs", "raise-limit", "restart-controller"),
)
def parallelism_slot_leak(case: Case, now: datetime) -> Finding | None:
    """The run is postponed because "too many workflows are already running", but no running one fills the slots.

    ## Why it happens

    A finished run that keeps the `artifact-gc` finalizer, as one with `OnWorkflowDeletion` does, stays in the
    controller's queue. It counts towards `parallelism` and `namespaceParallelism` until it is deleted.

    ## How Refloat knows

    Fewer runs are unfinished than the controller's ConfigMap allows, finished runs with that finalizer make up the
    rest, and none has started or ended for five minutes. Runs that wait for a lock count as running. A namespace's
    `parallelism-limit` label takes the place of `namespaceParallelism`. It is also reported when no run at all has
    taken a slot for 25 minutes.

    ## What to do

    - **Delete finished runs** (`delete-finished-runs`). Each frees a slot, and Argo deletes its artifacts.
    - **Raise the limit** (`raise-limit`) to keep the artifacts. It lasts until more runs have finished.
    - **Restart the controller** (`restart-controller`) when no run accounts for the slots.

    ## What does not help

    Restarting the controller while finished runs keep the finalizer: they take their slots again.
    """
    if not is_postponed(case.workflow) or queues.controller_is_down(case):
        return None
    return _kept_by_finished_runs(case, now) or _kept_by_nobody(case, now)


def _kept_by_nobody(case: Case, now: datetime) -> Finding | None:
    if not (waits := overdue(case, now, On.FREE_SLOT)):
        return None
    finding = finding_of(
        waits,
        "No run holds the controller's slots",
        "Argo postpones the run for want of a slot, although no workflow is running.",
        admission.restart_controller(case, "It counts its slots anew."),
    )
    return replace(finding, doubts=(queues.UNDATED,) if finding.is_undated else (), is_shared=True)


def _kept_by_finished_runs(case: Case, now: datetime) -> Finding | None:
    workflow = case.workflow
    if (config := case.fleet.controller_of(workflow)) is None:
        return None
    here = slots_of(case.fleet, workflow.instance, workflow.namespace)
    limits = [
        ("namespaceParallelism", namespace_limit(case.fleet, config, workflow.namespace), here),
        ("parallelism", config.parallelism, slots_of(case.fleet, workflow.instance, ALL_NAMESPACES)),
    ]
    if any(limit and len(slots.active) >= limit for _, limit, slots in limits):
        return None
    for setting, limit, slots in limits:
        # A controller in the run's own namespace may serve no other, and then only the runs there can keep its slots.
        keepers = here if config.namespace == workflow.namespace else slots
        since = facts.since(case, slots.changed_at, workflow.meta.creation_timestamp)
        if not limit or len(slots.active) + len(keepers.keepers) < limit or now - since < _FLOOR:
            continue
        named = (
            queues.about(case, run.namespace, f"{run.full_name} is {run.phase}, and keeps the artifact-gc finalizer.")
            for run in keepers.keepers[: queues.MOST_RUNS]
        )
        edit = facts.kubectl(None, "-n", config.namespace, "edit", "configmap", config.name)
        place = f"in {workflow.namespace}" if slots is here else f"of {config.namespace}/{config.name}"
        return Finding(
            since=since,
            cause=f"Finished runs fill the {setting} {place}",
            summary=f"Finished runs still count towards the controller's {setting} of {limit}, so no new run starts.",
            evidence=evidence(
                f"Its slots are taken by {count(len(slots.active), 'unfinished run')} and "
                f"{count(len(keepers.keepers), 'finished run')}.",
                *named,
            ),
            remedies=(
                _delete_keepers(here),
                advice(
                    "raise-limit", "Raise the limit", f"Raise `{setting}` with {edit}, and restart Argo's controller."
                ),
            ),
            doubts=() if slots is here else tuple(queues.unseen_runs(case)),
            is_shared=True,
        )
    return None


def _delete_keepers(here: Slots) -> Plan:
    command = refloat("delete", here.keepers[0].full_name if here.keepers else "NAMESPACE/NAME")
    return advice(
        "delete-finished-runs",
        "Delete finished runs",
        f"Delete those whose artifacts are no longer needed, as with {command}. Argo deletes the artifacts too.",
        "To prevent this, give such workflows a `ttlStrategy`, or collect artifacts `OnWorkflowCompletion`.",
    )
