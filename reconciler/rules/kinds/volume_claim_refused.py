from datetime import datetime, timedelta

from reconciler.argo import Case
from reconciler.plans import advice
from reconciler.rules import Finding, rule
from reconciler.rules.facts import kubectl
from reconciler.rules.quotas import GRACE_IF_IT_CAN_NEVER_FIT, exceeded_quota
from reconciler.rules.waits import On, finding_of, overdue


@rule("A volume claim is refused", grace=timedelta(minutes=30), rank=37, remedies=("lift-refusal",))
def volume_claim_refused(case: Case, now: datetime) -> Finding | None:
    """The run stays Pending with "Waiting for a PVC to be created", because Kubernetes refuses its volume claim.

    ## Why it happens

    Argo creates the claims of `volumeClaimTemplates` before any step, and takes an exceeded storage quota as passing.
    It does not pass when the claim alone is larger than the quota, or when other claims are never deleted.

    ## How Refloat knows

    The run's message is the refusal, and has stood for minutes.

    ## What to do

    - **Lift the refusal** (`lift-refusal`): raise the quota, or delete claims that are no longer needed. The run then
      starts by itself. If it asks for too much, delete it and submit a corrected one.

    ## What does not help

    Stop and Terminate: Argo asks for the claim before it looks at either.
    """
    if not (waits := overdue(case, now, On.VOLUME_CLAIM)):
        return None
    quota = exceeded_quota(case.workflow.status.message)
    is_hopeless = bool(quota and quota.can_never_fit)
    lift = advice(
        "lift-refusal",
        "Lift the refusal",
        f"See the limits and what uses them with {kubectl(case, 'get', 'resourcequotas,persistentvolumeclaims')}",
        "Raise the quota, or delete claims that are no longer needed. The run then starts by itself.",
        "If it asks for too much, delete the run and submit a corrected one.",
    )
    return finding_of(
        waits,
        f"Quota {quota.name} is exceeded" if quota else "Creating a volume claim keeps failing",
        "The run cannot start, because Kubernetes refuses to create its volume claim.",
        lift,
        also=["The claim alone is larger than the whole quota, so waiting will not help."] if is_hopeless else [],
        grace=GRACE_IF_IT_CAN_NEVER_FIT if is_hopeless else None,
        explains=("shutdown-not-honoured",),
        blocks_shutdown=True,
        cause_key=f"Quota {quota.name} is exceeded in {case.workflow.namespace}" if quota else "",
    )
