from datetime import datetime, timedelta

from reconciler.argo import Case
from reconciler.plans import advice
from reconciler.plans.remedies import pods, shutdown
from reconciler.rules import Finding, rule
from reconciler.rules.facts import kubectl, may_be_a_transfer
from reconciler.rules.waits import On, finding_of, overdue, pods_of, steps_of


@rule(
    "An init container does not end",
    grace=timedelta(minutes=30),
    rank=35,
    remedies=("read-init-log", "recreate-pod", "terminate-run"),
)
def init_container_hung(case: Case, now: datetime) -> Finding | None:
    """A step's init container has run for a very long time, so the step's own work has not begun.

    ## Why it happens

    Argo's `init` container downloads the input artifacts, with no timeout, and can hang on a store that does not
    answer. An init container of the template's own may wait for a service that never comes.

    ## How Refloat knows

    The pod is still Pending with that container running: for two hours, or for 20 minutes if it is Argo's and has
    nothing to download. A very large download looks the same, so the finding is only ever likely.

    ## What to do

    - **Read its log** (`read-init-log`) to tell a download from a hang, and fix what it waits for.
    - **Start the step again in a new pod** (`recreate-pod`). No work is repeated, since none has begun.
    - **Terminate the run** (`terminate-run`) if it would only hang again.
    """
    if not (waits := overdue(case, now, On.INIT)):
        return None
    hung = pods_of(waits)
    logs = kubectl(case, "logs", hung[0].meta.name, "-c", waits[0].reason)
    can_recreate = not case.workflow.shutdown and all(wait.node for wait in waits)
    return finding_of(
        waits,
        f"Init container {waits[0].reason} does not end",
        f"Step {steps_of(waits)} has not begun, because its init container {waits[0].reason} does not end.",
        advice("read-init-log", "Read the init container's log", f"See what it is waiting for: {logs}"),
        *(
            [pods.recreate(case, hung, "What its init containers have done is lost.", waits[0].since, now)]
            if can_recreate
            else []
        ),
        *shutdown.way_out(case),
        doubts=(may_be_a_transfer("download", logs),),
    )
