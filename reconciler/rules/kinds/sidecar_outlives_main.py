from datetime import datetime, timedelta

from reconciler.argo import Case
from reconciler.plans import Plan, advice
from reconciler.plans.remedies import pods
from reconciler.rules import Finding, rule
from reconciler.rules.facts import kubectl
from reconciler.rules.waits import On, finding_of, overdue, pods_of, steps_of


@rule("A sidecar keeps a step open", grace=timedelta(minutes=5), rank=33, remedies=("kill-sidecar", "stop-sidecar"))
def sidecar_outlives_main(case: Case, now: datetime) -> Finding | None:
    """A step's work is done, but a sidecar runs on, so its pod never ends.

    ## Why it happens

    Argo stops sidecars by running `kill` inside them. That fails when the sidecar was injected, as by Istio, and has no
    such program, when it ignores the signal, or when the controller may not exec into pods.

    ## How Refloat knows

    The step's own containers and Argo's `wait` container have ended, and another one still runs after the pod's grace
    period.

    ## What to do

    - **Have Kubernetes kill the sidecar** (`kill-sidecar`) deletes the pod, but holds it with a finalizer until Argo
      has read its real result. The pod's logs are lost. It needs Kubernetes 1.27 or later.
    - **Stop the sidecar from inside** (`stop-sidecar`) keeps the logs, and needs a shell in that container.

    For later runs, have the sidecar exit on SIGTERM, turn injection off for workflow pods, or set the annotation
    `workflows.argoproj.io/kill-cmd-NAME` on them.

    ## What does not help

    `kill 1` in the sidecar. Deleting the pod by hand, which can turn the finished work into an Error.
    """
    if not (waits := overdue(case, now, On.SIDECAR)):
        return None
    sidecar = waits[0].reason
    held = pods_of(waits)
    return finding_of(
        waits,
        f"Sidecar {sidecar} does not stop",
        f"Step {steps_of(waits)} has done its work, but sidecar {sidecar} keeps its pod running.",
        pods.kill_sidecars(case, held, waits[0].since, now),
        _by_hand(case, held[0].meta.name, sidecar),
    )


def _by_hand(case: Case, pod: str, sidecar: str) -> Plan:
    # Process 1 is Argo's own wrapper, which passes signals on but cannot be killed from inside. -1 is all the others.
    words = (
        ["pilot-agent", "request", "POST", "quitquitquit"] if sidecar == "istio-proxy" else ["sh", "-c", "kill -9 -1"]
    )
    return advice(
        "stop-sidecar",
        "Stop the sidecar from inside",
        f"This keeps the pod and its logs: {kubectl(case, 'exec', pod, '-c', sidecar, '--', *words)}",
        "Do not simply delete the pod: its finished work would become an Error.",
    )
