from collections.abc import Iterator
from datetime import datetime, timedelta

from reconciler.argo.case import Case
from reconciler.argo.types import mapping
from reconciler.plans import pods
from reconciler.plans.plan import advice
from reconciler.rules import pod_steps
from reconciler.rules.finding import Finding, evidence
from reconciler.rules.pod_steps import Trouble, kubectl
from reconciler.rules.rule import rule

_FLOOR = timedelta(minutes=20)
_FLOOR_WITH_ARTIFACTS = timedelta(hours=2)
_LOST = "The step's outputs are lost, with any upload that is still under way, and its finished work counts as failed."


@rule("A step's outputs are never saved", grace=timedelta(minutes=30), rank=34)
def wait_container_hung(case: Case, now: datetime) -> Finding | None:
    """A step's work ended long ago, but Argo's `wait` container, which saves its outputs, has not.

    ## Why it happens

    The `wait` container uploads artifacts and logs, and then reports. It can hang on a store or an API server that
    does not answer.

    ## How Refloat knows

    The step's own containers have ended, and `wait` still runs. A very large upload looks the same, so the finding is
    only ever likely, and a step with output artifacts is given two hours first.

    ## What to do

    - **Read its log** (`read-wait-log`) to tell an upload from a hang. If the store is down, mend that.
    - **Give up the step, and force-delete the pod** (`force-delete-pod`). Its task result is closed first, the step
      ends as Error without its outputs, and its retry strategy applies.

    ## What does not help

    Deleting the pod by hand leaves its task result open: Argo then either waits for ever, or runs the step again.
    """
    found = pod_steps.oldest_first(_troubles(case, now))
    if not found:
        return None
    since, hung = found[0].since, pod_steps.pods_of(found)
    logs = kubectl(case, "logs", hung[0].meta.name, "-c", found[0].reason)
    return Finding(
        since=since,
        cause="The wait container does not end",
        summary=f"Step {pod_steps.steps_of(found)} has done its work, but saving its outputs does not end.",
        evidence=evidence(*pod_steps.details(found)),
        nodes=pod_steps.nodes_of(found),
        remedies=(
            advice("read-wait-log", "Read the wait container's log", f"See whether it is still uploading: {logs}"),
            pods.force_delete(case, hung, _LOST, since, now),
        ),
        doubts=(f"A very large upload looks the same. {logs} would settle this.",),
    )


def _troubles(case: Case, now: datetime) -> Iterator[Trouble]:
    for step in pod_steps.live_steps(case):
        pod, writer = step.pod, step.pod.writer
        if pod.meta.deletion_timestamp or not writer or writer.state != "running":
            continue
        if ended_at := pod_steps.work_ended_at(case, step):
            uploads = mapping(pod_steps.template_for(case, step), "outputs").get("artifacts")
            if now - ended_at >= (_FLOOR_WITH_ARTIFACTS if uploads else _FLOOR):
                detail = f"In pod {pod.meta.name} the work has ended, and {writer.name} still runs."
                yield Trouble.of(step, ended_at, writer.name, detail)
