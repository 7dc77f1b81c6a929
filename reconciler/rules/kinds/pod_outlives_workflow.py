from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from reconciler.argo import REPORTERS, Case, keys, main_containers
from reconciler.plans.remedies import pods
from reconciler.rules import Finding, facts, rule
from reconciler.rules.waits import ARGOS_CLEAN_UP, On, Wait, finding_of, overdue, pods_of, steps_of, unexcused_first
from reconciler.rules.why.sentences import Why

_AFTER_SHUTDOWN = timedelta(minutes=2)


@rule(
    "A pod outlives its workflow",
    grace=timedelta(minutes=10),
    rank=80,
    judges_orphans=True,
    remedies=("release-pod", "kill-sidecar", "delete-pod"),
)
def pod_outlives_workflow(case: Case, now: datetime) -> Finding | None:
    """A step or the whole run is over, but one of its pods still runs, or cannot be deleted.

    ## Why it happens

    Argo stops a daemon, or a step of a stopped run, with a signal from inside the container. A process that ignores
    SIGTERM runs on, while Argo passes its locks to the next run. On 3.5 the run can stay Running too. Separately, Argo
    can put the finalizer `workflows.argoproj.io/status` on pods. Before 3.6.16 and 3.7.7 it does not always remove that
    after the workflow is deleted, and the pod stays Terminating.

    ## How Refloat knows

    The step has ended, and its containers still run after the pod's grace period. While other steps go on, or if the
    pod never started, that is only a warning. Or a pod is being deleted, and a finalizer that is no longer needed holds
    it: Argo's, or the one that `kill-sidecar` sets. Finished pods that are merely kept do not count.

    ## What to do

    - **Remove the finalizer from the pod** (`release-pod`). It is safe when nothing is left to read the pod's result.
    - **Have Kubernetes kill the sidecar** (`kill-sidecar`), if that is all that runs and the step's node is still
      open. The step's result is then recorded before the pod goes.
    - **Delete the pod** (`delete-pod`) that still runs. Its task result is closed first, so that the run can end.

    ## What does not help

    Restarting the controller, or force-deleting a pod that a finalizer holds.
    """
    if not case.pods:
        return None
    running = unexcused_first(overdue(case, now, On.LEFTOVER))
    held = [wait for wait in _held(case) if wait.is_overdue(now)]
    if held and all(wait.is_excused for wait in running):
        summary = f"Pod {steps_of(held)} was deleted and is no longer needed, but a finalizer keeps it Terminating."
        return finding_of(held, "A finalizer holds a pod", summary, pods.release(case, pods_of(held)))
    if not running:
        return None
    is_unrecorded = all(_has_a_result_to_keep(case, wait) for wait in running)
    is_pending = all(pod.phase == "Pending" for pod in pods_of(running))
    finding = finding_of(
        running,
        "A pod is left Pending" if is_pending else "A pod ignores the signal to stop",
        f"Step {steps_of(running)} has ended, but its pod {'is still Pending' if is_pending else 'still runs'}.",
        *([pods.kill_sidecars(case, pods_of(running), running[0].since, now)] if is_unrecorded else []),
        pods.delete_leftovers(case, pods_of(running)),
    )
    if not is_pending and not any(pod.at_work for pod in pods_of(running)):
        logs = facts.kubectl(case, "logs", pods_of(running)[0].meta.name, "-c", running[0].reason or "wait")
        doubt = facts.may_be_a_transfer("upload", logs)
        finding = replace(finding, cause="The wait container does not end", doubts=(doubt,))
    return replace(
        finding,
        grace=_AFTER_SHUTDOWN if case.workflow.shutdown and not is_pending else None,
        blocks_shutdown=not case.workflow.is_over and not finding.is_warning,
    )


def _has_a_result_to_keep(case: Case, wait: Wait) -> bool:
    """Only a sidecar is left, and the step's node is still open."""
    if not (wait.node and wait.pod and wait.node.is_live and wait.pod.at_work) or wait.node.daemoned:
        return False
    own = (*main_containers(case.workflow, wait.node, wait.pod), *REPORTERS)
    return all(container.state == "terminated" for container in wait.pod.containers if container.name in own)


def _held(case: Case) -> Iterator[Wait]:
    is_over = case.workflow.is_gone or case.workflow.is_over
    for pod in case.pods:
        due = pod.meta.deletion_timestamp
        node = case.workflow.nodes.get(pod.node_id)
        is_recorded = is_over or (node is not None and not node.is_live)
        since = facts.since(case, due, case.workflow.status.finished_at)
        if due and keys.KEEP_RESULT in pod.meta.finalizers and is_recorded:
            finalizer = keys.KEEP_RESULT
            since = min(since, facts.since(case, pod.ended_at))
            bound = timedelta()
        elif due and keys.STATUS_FINALIZER in pod.meta.finalizers and is_over:
            finalizer = keys.STATUS_FINALIZER
            bound = ARGOS_CLEAN_UP
        else:
            continue
        seen = f"Pod {pod.meta.name} is being deleted, and has the finalizer {finalizer}."
        yield Wait(On.FINALIZER, Why(seen), since, bound, seen, pod=pod)
