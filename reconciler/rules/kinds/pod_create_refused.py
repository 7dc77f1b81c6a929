import re
from datetime import datetime, timedelta

from reconciler.argo.case import Case
from reconciler.argo.kinds import Kind
from reconciler.argo.nodes import Node
from reconciler.phrases import shortened
from reconciler.plans.plan import advice
from reconciler.rules import facts, pod_steps
from reconciler.rules.finding import Finding, evidence
from reconciler.rules.pod_quota import exceeded_quota
from reconciler.rules.pod_steps import Trouble, kubectl
from reconciler.rules.rule import rule

_REFUSED = re.compile("is forbidden: |exceeded quota|admission webhook|failed calling webhook")
_FLOOR = timedelta(minutes=5)
_WHEN_IT_CAN_NEVER_FIT = timedelta(minutes=5)


@rule("A pod is refused", grace=timedelta(minutes=30), rank=37)
def pod_create_refused(case: Case, now: datetime) -> Finding | None:
    """Kubernetes refuses to create a step's pod, and Argo keeps asking.

    ## Why it happens

    Argo takes an exceeded ResourceQuota, and some refusals by admission control, as passing. They do not pass when the
    pod alone asks for more than the whole quota, or when whatever uses the quota never ends.

    ## How Refloat knows

    The step is Pending with no pod, and its message is the refusal. Waiting for a quota does not count while the run's
    own pods work and so will free it, unless the pod could never fit.

    ## What to do

    - **Lift the refusal** (`lift-refusal`): raise or free the quota, or mend the policy. Argo then creates the pod by
      itself. If the pod asks for too much, terminate the run and submit a corrected one.

    ## What does not help

    Restarting the controller.
    """
    refused = [node for node in pod_steps.podless_nodes(case) if _is_refused(node)]
    if not refused:
        return None
    hopeless = [node for node in refused if (quota := exceeded_quota(node.message)) and quota.can_never_fit]
    if not hopeless and pod_steps.has_working_pod(case):
        return None
    found = pod_steps.oldest_first(_trouble(case, node) for node in hopeless or refused)
    since = found[0].since if hopeless else facts.since(case)
    if now - since < _FLOOR:
        return None
    quota = exceeded_quota(case.workflow.nodes[found[0].node_id].message)
    look = ("describe", "resourcequota", quota.name) if quota else ("get", "resourcequotas,limitranges")
    lift = advice(
        "lift-refusal",
        "Lift the refusal",
        f"See the limits with {kubectl(case, *look)}",
        "Raise or free the quota, or mend the policy that the message names. Argo then creates the pod by itself.",
    )
    return Finding(
        since=since,
        cause=f"Quota {quota.name} is exceeded" if quota else "Refused by admission control",
        summary=f"Kubernetes refuses to create the pod of step {pod_steps.steps_of(found)}.",
        evidence=evidence(
            *pod_steps.details(found),
            "The pod alone asks for more than the whole quota, so waiting will not help." if hopeless else None,
        ),
        nodes=pod_steps.nodes_of(found),
        remedies=(lift,),
        doubts=tuple(facts.unseen(case, Kind.POD)),
        grace=_WHEN_IT_CAN_NEVER_FIT if hopeless else None,
    )


def _is_refused(node: Node) -> bool:
    return node.phase == "Pending" and bool(_REFUSED.search(node.message))


def _trouble(case: Case, node: Node) -> Trouble:
    detail = f'Step "{node.label}" says: {shortened(node.message, 400)}'
    return Trouble(node.id, node.label, facts.since(case, node.started_at), "", detail)
