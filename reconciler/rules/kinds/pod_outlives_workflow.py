from collections.abc import Iterator
from datetime import datetime, timedelta

from reconciler.argo.case import Case
from reconciler.phrases import listed
from reconciler.plans import pods
from reconciler.rules import facts, pod_steps
from reconciler.rules.finding import Finding, evidence
from reconciler.rules.pod_steps import Step, Trouble
from reconciler.rules.rule import rule

_FLOOR = timedelta(minutes=3)  # Argo's own clean-up takes up to two


@rule("A pod outlives its workflow", grace=timedelta(minutes=10), rank=80, judges_remains=True)
def pod_outlives_workflow(case: Case, now: datetime) -> Finding | None:
    """The run is over or deleted, but one of its pods still runs, or cannot be deleted.

    ## Why it happens

    Argo stops a daemon with a signal, once, and a daemon that ignores it runs on. On 3.5 the run then stays Running
    too. Separately, Argo can put the finalizer `workflows.argoproj.io/status` on pods. Before 3.6.16 and 3.7.7 it does
    not always remove that after the workflow is deleted, and the pod stays Terminating.

    ## How Refloat knows

    Every step has ended and a pod's containers still run after its grace period. Or a pod is being deleted, Argo's
    finalizer holds it, and its workflow has finished or no longer exists. Finished pods that are merely kept do not
    count.

    ## What to do

    - **Remove Argo's finalizer from the pod** (`release-pod`). It is safe when the workflow no longer exists, since
      nothing is left to read the pod's result.
    - **Delete the pod** (`delete-pod`) that still runs. Its task result is closed first, so that the run can end.

    ## What does not help

    Restarting the controller, or force-deleting a pod that a finalizer holds.
    """
    workflow = case.workflow
    is_over = workflow.is_gone or (workflow.is_completed and workflow.is_terminal)
    if not is_over and (workflow.live_nodes or not workflow.root or workflow.is_terminal):
        return None
    running = pod_steps.oldest_first(each for each in _running(case) if now - each.since >= _FLOOR)
    held = pod_steps.oldest_first(each for each in _held(case) if is_over and now - each.since >= _FLOOR)
    if running:
        found, remedy = running, pods.delete_leftovers(case, pod_steps.pods_of(running))
        summary = f"Every step has ended, but the pod of {pod_steps.steps_of(running)} still runs."
    elif held:
        found, remedy = held, pods.release(case, pod_steps.pods_of(held))
        state = "been deleted" if workflow.is_gone else "finished"
        summary = f"The workflow has {state}, but Argo's finalizer keeps pod {pod_steps.steps_of(held)} Terminating."
    else:
        return None
    return Finding(
        since=found[0].since,
        cause=found[0].reason,
        summary=summary,
        evidence=evidence(*pod_steps.details(found)),
        nodes=pod_steps.nodes_of(running),
        remedies=(remedy,),
        blocks_shutdown=not is_over,
    )


def _running(case: Case) -> Iterator[Trouble]:
    for key, pod in case.step_pods.items():
        node = case.workflow.nodes.get(key)
        if pod.phase != "Running" or pod.meta.deletion_timestamp or not node or node.is_live:
            continue
        if containers := pod_steps.still_running(pod):
            ended_at = facts.since(case, case.workflow.status.finished_at or case.workflow.last_step_at)
            detail = f"In pod {pod.meta.name}, {listed(each.name for each in containers)} still runs."
            due = ended_at + timedelta(seconds=pod.grace_seconds)
            yield Trouble.of(Step(pod, node), due, "A pod ignores the signal to stop", detail)


def _held(case: Case) -> Iterator[Trouble]:
    for pod in case.pods:
        if (due := pod.meta.deletion_timestamp) and pods.STATUS_FINALIZER in pod.meta.finalizers:
            detail = f"Pod {pod.meta.name} is being deleted, and has the finalizer {pods.STATUS_FINALIZER}."
            since = facts.since(case, due, case.workflow.status.finished_at)
            yield Trouble.of(Step(pod, None), since, "Argo's finalizer holds a pod", detail)
