from dataclasses import replace
from datetime import datetime, timedelta

from reconciler.argo import (
    Case,
    Kind,
    Node,
    agenda_of,
    deadline_of,
    gaps_in,
    set_at,
    still_since,
    unnoticed_endings,
)
from reconciler.plans import Plan, advice, refloat
from reconciler.plans.remedies import log_advice, pods, suspension, unblocking
from reconciler.rules import Finding, evidence, facts, queues, rule
from reconciler.rules.waits import On, Wait, finding_of, overdue, pods_of, steps_of
from reconciler.utils import quoted, shortened

_TIME_TO_OBEY = timedelta(minutes=1)


@rule(
    "Told to end, but still going",
    grace=timedelta(minutes=2),
    rank=55,
    remedies=("lift-suspension", "terminate-run", "delete-pod", "fail-waiting-steps", "resume-it", "read-log"),
)
def shutdown_not_honoured(case: Case, now: datetime) -> Finding | None:
    """The run was stopped or terminated, or is past its deadline, and Argo does not end it.

    ## Why it happens

    Argo does not end a suspended run. It ignores Stop while a run waits for a lock or for a free slot, and before
    4.0.10 and 4.1.2 also while a step waits for a lock. Older versions overlook steps whose pod is Pending. And it
    signals a pod only once in a long while, so a step runs on if that signal is lost or ignored.

    ## How Refloat knows

    `spec.shutdown` is set or the deadline has passed, and the run is suspended, is queued, still has an open step,
    or waits for a pod that runs on past its grace period. Exit handlers that run after Stop are not reported. When
    something else holds the run, that is reported instead.

    ## What to do

    - **Lift the suspension** (`lift-suspension`) lets Argo end the run. It is safe after Terminate. Otherwise exit
      handlers start, so it needs confirmation.
    - **Terminate the run** (`terminate-run`) ends a queued run that ignores Stop. No exit handler runs.
    - **Delete the pod** (`delete-pod`) that runs on. Kubernetes kills it, and Argo then ends the run.
    - **Fail the steps that wait for a lock** (`fail-waiting-steps`), after which Argo ends the run.
    - **Resume it** (`resume-it`) is the advice for a suspended run that is past its deadline.
    - Otherwise **read the controller's log** (`read-log`), and use Force finish if nothing else ends the run.

    ## What does not help

    Asking again, or restarting the controller.
    """
    workflow = case.workflow
    if workflow.is_terminal or workflow.is_completed or not workflow.status.phase:
        return None
    if not (order := _order(case, now)) or queues.controller_is_down(case):
        return None
    told, told_at = order
    if leftovers := [wait for wait in overdue(case, now, On.LEFTOVER) if not wait.is_excused]:
        return _with_leftovers(case, told, leftovers)
    since = facts.since(case, told_at, case.last_step_at)
    if now - since < _TIME_TO_OBEY:
        return None
    base = Finding(since, "", told, explains=facts.STANDSTILLS, is_last_resort=True)
    if workflow.spec.get("suspend") is True:
        return replace(
            base,
            cause="It is suspended",
            summary=f"{told}, but Argo does not end a run while it is suspended.",
            evidence=evidence("spec.suspend is true."),
            remedies=(suspension.lift_suspension(case) if workflow.shutdown else _resume(case),),
            is_last_resort=False,
        )
    if workflow.status.phase == "Pending":
        return _queued(case, base) if workflow.shutdown else None
    steps = [node for node in workflow.live_nodes if not node.is_group and not node.daemoned]
    if unnoticed_endings(case) or (workflow.shutdown != "Terminate" and any(node.is_clean_up for node in steps)):
        return None
    if not steps:
        return _idle(case, base, now)
    # Without the time of the request, a long step that was stopped a second ago would look the same.
    return _with_open_steps(case, base, steps, now) if told_at or not case.running_pods else None


def _order(case: Case, now: datetime) -> tuple[str, datetime | None] | None:
    """What should have ended the run, and when if that is known."""
    workflow = case.workflow
    if workflow.shutdown:
        return f"{workflow.shutdown} was requested", set_at(workflow, "shutdown")
    if not (deadline := deadline_of(workflow)) or now < deadline:
        return None
    # Kubeflow ends a run by setting its deadline to 0, long after that moment.
    is_order = deadline == workflow.status.started_at
    return "Its deadline has passed", set_at(workflow, "activeDeadlineSeconds") if is_order else deadline


def _with_leftovers(case: Case, told: str, waits: list[Wait]) -> Finding:
    return finding_of(
        waits,
        "A pod runs on",
        f"{told}, and Argo has recorded {steps_of(waits)} as ended, but its pod has not stopped.",
        pods.delete_leftovers(case, pods_of(waits)),
        explains=(*facts.STANDSTILLS, "pod-outlives-workflow"),
        blocks_shutdown=True,
    )


def _queued(case: Case, base: Finding) -> Finding:
    return replace(
        base,
        cause="It is still queued",
        summary=f"{base.summary}, but Argo does not act on that while the run waits for its turn.",
        evidence=evidence(case.workflow.status.message and f"Argo says: {shortened(case.workflow.status.message)}"),
        remedies=(unblocking.end_run(case) if case.workflow.shutdown == "Stop" else _read_log(case),),
    )


def _with_open_steps(case: Case, base: Finding, steps: list[Node], now: datetime) -> Finding:
    base = replace(base, nodes=tuple(node.id for node in steps))
    if case.workflow.shutdown and all(node.awaited_lock for node in steps):
        return replace(
            base,
            cause="A step waits for a lock",
            summary=f"{base.summary}, but {quoted(node.label for node in steps)} still waits for a lock.",
            evidence=evidence(f"It waits for {steps[0].awaited_lock}."),
            remedies=(unblocking.fail_waiting_steps(case, steps, now),),
            blocks_shutdown=True,
        )
    return replace(
        base,
        cause="A step was not ended",
        summary=f"{base.summary}, but Argo has not ended {quoted(node.label for node in steps)}.",
        evidence=evidence(*(f'"{node.label}" is a {node.type} node, still {node.phase}.' for node in steps[:5])),
        remedies=(_read_log(case),),
        doubts=tuple(facts.unseen(case, Kind.POD)) if any(node.type == "Pod" for node in steps) else (),
        grace=timedelta(minutes=10),
    )


def _idle(case: Case, base: Finding, now: datetime) -> Finding | None:
    if not still_since(case, now):
        return None
    agenda = agenda_of(case, now)
    if agenda.due or agenda.run_phase or gaps_in(case.workflow, agenda.ready):
        return None  # a later rule names the cause
    return replace(
        base,
        cause="Nothing is left to end",
        summary=f"{base.summary} and no step is open, but Argo has not ended the run.",
        remedies=(_read_log(case),),
        doubts=tuple(facts.unseen(case, Kind.POD, Kind.TASK_RESULT)),
        grace=timedelta(minutes=10),
    )


def _resume(case: Case) -> Plan:
    command = refloat("resume", case.workflow.full_name)
    return advice("resume-it", "Resume it", f"Run {command}, so that Argo sees the deadline.")


def _read_log(case: Case) -> Plan:
    return log_advice.read_log(case, "why it does not end the run", log_advice.last_way_out(case))
