from datetime import datetime, timedelta

from reconciler.argo import Case, latest, overdue_steps
from reconciler.plans.remedies import shutdown
from reconciler.plans.steps import restarting, stopping
from reconciler.rules import Finding, evidence, pace, rule
from reconciler.utils import count


@rule(
    "A step hangs",
    grace=timedelta(minutes=10),
    rank=85,
    remedies=("restart-step", "stop-run", "terminate-run", "read-step-log"),
    is_timed=True,
)
def step_hung(case: Case, now: datetime) -> Finding | None:
    """A step has run far longer than it should, and shows no sign of life.

    ## Why it happens

    Its own code waits for something that never comes, such as a connection without a timeout, or a lock. To Argo and
    Kubernetes the pod is healthy, so they wait as long as it does.

    ## How Refloat knows

    The step is past its limit, which comes from its earlier successes, from the other items of its loop, or from the
    annotation `refloat/limit` on its template. For five minutes it has logged nothing and reported no progress, and it
    uses no CPU. Without its log or the metrics API, the finding is only likely.

    ## What to do

    - **Restart the step** (`restart-step`), while the other steps go on. It can also be skipped or failed.
    - **Stop the run** (`stop-run`), which runs its exit handler, or **terminate it** (`terminate-run`). Then retry it:
      the steps that succeeded are kept.
    - **Read the step's log** (`read-step-log`) first, if it may be in a long and quiet part of its work.
    - Give the step an `activeDeadlineSeconds` and a `retryStrategy`, so that Argo deals with it next time.

    ## What does not help

    Restarting the controller: it is right to wait.
    """
    activities = case.timing.activity
    if not activities or case.workflow.shutdown:
        return None
    steps = [step for step in overdue_steps(case, now) if step.node.id in activities]
    if not (hung := [step for step in steps if pace.is_silent(step, activities[step.node.id])]):
        return None
    step = hung[0]
    activity = activities[step.node.id]
    doubts = []
    if not activity.is_log_read:
        doubts.append("Without its log, a slow step looks the same.")
    if activity.millicores is None:
        doubts.append("Its use of CPU was not seen, so it may be working quietly. `kubectl top pod` would settle this.")
    nodes = [step.node for step in hung]
    can_restart = all(node.type == "Pod" for node in nodes) and not stopping.obstacle(case, nodes)
    restarts = [restarting.restart(case, nodes, now)] if can_restart else []
    return Finding(
        since=latest(activity.logged_at, activity.progressed_at, step.started_at) or step.started_at,
        cause="A step hangs",
        summary=pace.summary_of(step, now) + (" It shows no sign of life." if activity.is_log_read else ""),
        evidence=evidence(
            *pace.signs_of(case, step), f"So do {count(len(hung) - 1, 'other step')}." if hung[1:] else None
        ),
        nodes=tuple(step.node.id for step in hung),
        remedies=(
            *restarts,
            shutdown.stop_as_remedy(case),
            shutdown.terminate_as_remedy(case),
            pace.read_its_log(case, step, "Its last lines may say what it waits for."),
        ),
        doubts=tuple(doubts),
        is_last_resort=True,
        cause_key=pace.cause_key_of(case, step),
    )
