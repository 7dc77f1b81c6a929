import shlex
from collections.abc import Iterator
from datetime import datetime, timedelta

from reconciler.argo.case import Case
from reconciler.argo.kinds import Kind
from reconciler.argo.types import mappings
from reconciler.phrases import listed
from reconciler.plans import pods
from reconciler.rules import pod_steps
from reconciler.rules.finding import Finding, evidence
from reconciler.rules.pod_steps import Step, Trouble
from reconciler.rules.rule import rule

_FLOOR = timedelta(minutes=1)  # past the pod's own grace period, which its deletionTimestamp includes
_MAY_SURVIVE = "If the machine is only cut off, the step may still be running there, beside any retry of it."


@rule("A pod's machine is lost", grace=timedelta(minutes=5), rank=31)
def node_lost(case: Case, now: datetime) -> Finding | None:
    """The machine under a step's pod is gone or silent, so the pod stays Terminating and the step Running.

    ## Why it happens

    Kubernetes evicts the pods of a machine that stops answering, but only that machine can confirm that they have
    stopped. Until it does, Argo sees a running pod.

    ## How Refloat knows

    The pod's deletion is past its grace period, and its Kubernetes Node is not Ready or no longer exists. Without the
    right to read Nodes the finding is only likely.

    ## What to do

    - **Give up the step, and force-delete the pod** (`force-delete-pod`), once you know that the machine is off. The
      step's task result is closed first, the step ends as Error, and its retry strategy applies.

    ## What does not help

    Stop and Terminate leave the run Running. Force-deleting the pod by hand leaves its task result open: Argo then
    either waits for ever, or runs the step again although it has no retry strategy.
    """
    found = pod_steps.oldest_first(_troubles(case, now))
    if not found:
        return None
    since, lost = found[0].since, pod_steps.pods_of(found)
    hosts = sorted({pod.host for pod in lost})
    unseen = [host for host in hosts if _state_of(case, host) is None]
    command = shlex.join(["kubectl", "get", "node", *unseen])
    return Finding(
        since=since,
        cause=f"Machine {hosts[0]} is lost",
        summary=f"The pod of step {pod_steps.steps_of(found)} cannot end, because machine {listed(hosts)} is lost.",
        evidence=evidence(*pod_steps.details(found)),
        nodes=pod_steps.nodes_of(found),
        remedies=(pods.force_delete(case, lost, _MAY_SURVIVE, since, now),),
        doubts=(f"The machine was not seen. `{command}` would settle this.",) if unseen else (),
        explains=("shutdown-not-honoured",),
        blocks_shutdown=True,
    )


def _troubles(case: Case, now: datetime) -> Iterator[Trouble]:
    workflow = case.workflow
    for key, pod in case.step_pods.items() if pod_steps.is_under_way(case) else ():
        due = pod.meta.deletion_timestamp
        if not due or not pod.host or pod.has_ended or now - due < _FLOOR:
            continue
        node, state = workflow.nodes.get(key), _state_of(case, pod.host)
        # A shutdown ends the node, and the run then waits for the pod's report instead.
        is_awaited = (node.is_live or key in workflow.unreported) if node else not workflow.nodes_known
        if is_awaited and state != "is Ready":
            machine = f", and machine {pod.host} {state}" if state else ""
            detail = f"Pod {pod.meta.name} is Terminating past its grace period{machine}."
            yield Trouble.of(Step(pod, node), due, "", detail)


def _state_of(case: Case, host: str) -> str | None:
    machine = case.fleet.plain(Kind.MACHINE).get(("", host))
    if machine is None:
        return "no longer exists" if case.fleet.knows(Kind.MACHINE, "", host) else None
    conditions = mappings(machine.status.get("conditions"))
    is_ready = any(each.get("type") == "Ready" and each.get("status") == "True" for each in conditions)
    return "is Ready" if is_ready else "is not Ready"
