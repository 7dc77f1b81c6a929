from collections.abc import Iterator
from datetime import datetime, timedelta

from reconciler.argo.case import Case
from reconciler.phrases import listed
from reconciler.plans.plan import advice
from reconciler.rules import facts, pod_steps
from reconciler.rules.finding import Finding, evidence
from reconciler.rules.pod_steps import Trouble, kubectl
from reconciler.rules.rule import rule

_FLOOR = timedelta(minutes=2)  # on top of the pod's own grace period


@rule("A sidecar keeps a step open", grace=timedelta(minutes=5), rank=33)
def sidecar_outlives_main(case: Case, now: datetime) -> Finding | None:
    """A step's work is done, but a sidecar runs on, so its pod never ends.

    ## Why it happens

    Argo stops sidecars by running `kill` inside them. That fails when the sidecar was injected, as by Istio, and has no
    such program, when it ignores the signal, or when the controller may not exec into pods.

    ## How Refloat knows

    The step's own containers and Argo's `wait` container have ended, and another one still runs after the pod's grace
    period.

    ## What to do

    - **Stop the sidecar** (`stop-sidecar`). The step then ends with its real result. For later runs, turn injection
      off for workflow pods, or set the annotation `workflows.argoproj.io/kill-cmd-NAME` on them.

    ## What does not help

    Deleting the pod turns the finished work into an Error, and loses its logs.
    """
    found = pod_steps.oldest_first(_troubles(case, now))
    if not found:
        return None
    sidecar, pod = found[0].reason, pod_steps.pods_of(found)[0]
    words = ["pilot-agent", "request", "POST", "quitquitquit"] if sidecar == "istio-proxy" else ["kill", "1"]
    stop = advice(
        "stop-sidecar",
        "Stop the sidecar",
        f"Run {kubectl(case, 'exec', pod.meta.name, '-c', sidecar, '--', *words)}",
        "Do not delete the pod: its finished work would become an Error.",
    )
    return Finding(
        since=found[0].since,
        cause=f"Sidecar {sidecar} does not stop",
        summary=f"Step {pod_steps.steps_of(found)} has done its work, but sidecar {sidecar} keeps its pod running.",
        evidence=evidence(*pod_steps.details(found)),
        nodes=pod_steps.nodes_of(found),
        remedies=(stop,),
    )


def _troubles(case: Case, now: datetime) -> Iterator[Trouble]:
    for step in pod_steps.live_steps(case):
        pod, writer = step.pod, step.pod.writer
        if pod.meta.deletion_timestamp or not writer or writer.state != "terminated":
            continue
        ended_at, sidecars = pod_steps.work_ended_at(case, step), pod_steps.still_running(pod)
        if ended_at and sidecars:
            due = facts.since(case, ended_at, writer.finished_at) + timedelta(seconds=pod.grace_seconds)
            if now - due >= _FLOOR:
                detail = f"In pod {pod.meta.name} only {listed(each.name for each in sidecars)} still runs."
                yield Trouble.of(step, due, sidecars[0].name, detail)
