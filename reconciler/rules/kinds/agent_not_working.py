import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from reconciler.argo import Case, text
from reconciler.plans import advice
from reconciler.rules import Finding, rule
from reconciler.rules.facts import kubectl
from reconciler.rules.waits import On, finding_of, overdue, steps_of

_TOKEN = re.compile(r'secret "(([^"]{1,253})\.service-account-token)" not found')


@rule("The agent is not working", grace=timedelta(minutes=10), rank=39, remedies=("mend-agent",))
def agent_not_working(case: Case, now: datetime) -> Finding | None:
    """An HTTP or plugin step waits for the run's agent pod, which is missing or cannot start.

    ## Why it happens

    These steps have no pod of their own: one agent pod runs them all. It needs a Secret named
    `ACCOUNT.service-account-token`, which Kubernetes does not create by itself, and rights on workflowtasksets.

    ## How Refloat knows

    The step is open, and the agent pod does not exist, has ended, keeps crashing or is kept from starting. Or the
    agent runs, and has given no answer for 20 minutes beyond the request's own timeout. A controller with
    `disableAgentPodCreation` leaves these steps to another program, so there a missing agent is no fault.

    ## What to do

    - **Fix the agent** (`mend-agent`): create the Secret or grant the rights. The step then goes on by itself.

    ## What does not help

    On 3.5, Terminate leaves the run Running.
    """
    if not (waits := overdue(case, now, On.AGENT)):
        return None
    token = _TOKEN.search(waits[0].seen)
    return finding_of(
        waits,
        "The agent's token Secret is missing" if token else waits[0].reason,
        f"Step {steps_of(waits)} waits for the run's agent pod, which gives no answer.",
        advice("mend-agent", "Fix the agent", *_steps(case, token)),
        # Only some versions ignore a shutdown, and this one has.
        explains=("shutdown-not-honoured",),
        blocks_shutdown=bool(case.workflow.shutdown),
    )


def _steps(case: Case, token: re.Match[str] | None) -> Iterator[str]:
    if token:
        yield (
            f"Create Secret {token[1]} in namespace {case.workflow.namespace}, with type "
            f"kubernetes.io/service-account-token and the annotation kubernetes.io/service-account.name={token[2]}."
        )
    if case.agent:
        yield f"See the pod's events with {kubectl(case, 'describe', 'pod', case.agent.meta.name)}"
    else:
        yield "The controller's log says why it did not create the pod."
    account = text(case.workflow.effective_spec.get("serviceAccountName")) or "default"
    user = f"--as=system:serviceaccount:{case.workflow.namespace}:{account}"
    may = kubectl(case, "auth", "can-i", "patch", "workflowtasksets.argoproj.io", "--subresource=status", user)
    yield f"Check the agent's rights with {may}"
