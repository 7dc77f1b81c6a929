from datetime import datetime, timedelta

from reconciler.argo import (
    Case,
    Kind,
    OpenReport,
    Writer,
    holds_up_a_step,
    is_daemon,
    keys,
    lock_holding_nodes,
    open_reports,
)
from reconciler.plans.remedies import settling
from reconciler.rules import Finding, evidence, facts, rule
from reconciler.utils import quoted

# Argo's own timers, and a minute for its next pass.
_AFTER_POD_IS_GONE = timedelta(minutes=3)
_AFTER_NODE_HAS_ENDED = timedelta(minutes=11)


@rule("A step never reported", grace=timedelta(minutes=2), rank=30, remedies=("mark-reported", "stop-and-settle"))
def task_result_incomplete(case: Case, now: datetime) -> Finding | None:
    """A step was killed before it reported its outputs, and Argo still waits for that report.

    ## Why it happens

    Each step opens a task result when it starts and closes it when it ends. A deadline, an eviction or an out-of-memory
    kill skips the closing. From 3.5.6 Argo ends no run while a task result is open, not even after Stop or Terminate.
    Later versions go on by themselves in some cases: when the `wait` container is seen to exit with an error, and from
    3.5.12 to 3.7 often once the pod has gone. Otherwise, as for a resource step or an evicted pod, they do not.

    ## How Refloat knows

    The task result is open, the container that would close it has ended, and a retry, a later step, a lock or the end
    of the run is waiting for it. Refloat lets Argo's own timers run out first. While other steps still work and nothing
    waits, this is at most a warning.

    ## What to do

    - **Mark the step as reported** (`mark-reported`). Argo carries on by itself: retries, later steps, exit handlers.
      It needs confirmation when new pods would start and the run has been deleted, has been stuck for over two hours
      (`REFLOAT_WAKE_WINDOW`), or has a later run of the same CronWorkflow. It also does when the step succeeded and its
      outputs were never recorded, or was a daemon that later steps may need.
    - **Stop the run, and mark the step as reported** (`stop-and-settle`) ends a run whose work is no longer wanted.
      Only exit handlers still start.

    ## What does not help

    Stop, Terminate, restarting the controller and deleting the task result change nothing. A patch to the status can
    stay in the object while the run is still stuck. Deleting the pod can make Argo run the step again.
    """
    workflow = case.workflow
    if workflow.is_terminal or workflow.is_completed:
        return None
    dead = [report for report in open_reports(case) if _has_ended(case, report)]
    lock_holders = lock_holding_nodes(workflow) if dead else set()
    blocking = [report for report in dead if _holds_up_a_step(case, report, lock_holders)]
    if dead and not case.is_at_work:
        blocking = dead
    if not blocking or workflow.spec.get("suspend") is True:
        return _warning(case, dead)

    ends = [report.ended_at for report in blocking]
    since = facts.since(case, *ends, None if case.is_at_work else case.last_step_at)
    # Every dead writer's result is settled, or the run would hang again on the next.
    remedies = [settling.mark_reported(case, dead, since, now)]
    if remedies[0].writes and not workflow.shutdown and workflow.live_nodes:
        remedies.append(settling.stop_and_settle(case, dead))
    how = "succeeded but never reported" if all(e.has_succeeded for e in blocking) else "ended before it could report"
    return Finding(
        since=since,
        cause=_cause(blocking[0]),
        summary=f"Step {quoted(report.step for report in blocking)} {how}, and Argo still waits for that report.",
        evidence=evidence(
            *facts.about_reports(case, dead),
            f"{workflow.shutdown} was requested, and waits for the same report." if workflow.shutdown else None,
        ),
        nodes=tuple(report.node.id for report in blocking if report.node),
        remedies=tuple(remedies),
        doubts=(*facts.doubts_about(case, dead), *facts.offloaded(case)),
        grace=max(filter(None, map(_argos_timer, blocking)), default=None),
        explains=("artifact-gc-finalizer", "lock-self-deadlock"),
        blocks_shutdown=True,
    )


def _has_ended(case: Case, report: OpenReport) -> bool:
    if report.writer is Writer.ALIVE:
        return False
    if report.node is None:
        return report.writer is Writer.DEAD or case.knows(Kind.POD)  # its pod is gone, and its node offloaded
    # A failed pod whose node is still live has not been seen by the controller, which is another fault.
    # Before 3.7 a daemon succeeds however it ends, so Argo waits for its report too.
    is_dead_daemon = bool(report.pod and report.pod.has_ended) and is_daemon(case.workflow, report.node)
    return not report.node.is_live or report.has_succeeded or is_dead_daemon


def _holds_up_a_step(case: Case, report: OpenReport, lock_holders: set[str]) -> bool:
    node = report.node
    if node is None:
        return False
    if node.is_live:
        return True  # a pod that succeeded unreported freezes the whole run
    # Argo releases a step's lock only once the step has reported.
    return not node.task_result_synced and (holds_up_a_step(case, node) or node.id in lock_holders)


def _argos_timer(report: OpenReport) -> timedelta | None:
    if not report.result or not report.node or not report.node.finished_at:
        return None
    if not report.node.task_result_synced:
        return _AFTER_NODE_HAS_ENDED
    return _AFTER_POD_IS_GONE if not report.pod or report.pod.meta.labels.get(keys.COMPLETED) == "true" else None


def _cause(report: OpenReport) -> str:
    if report.has_succeeded:
        return "Succeeded without reporting"
    if not report.pod:
        return "Its pod is gone"
    reason = report.pod.reason or (report.pod.failure.reason if report.pod.failure else "")
    return f"Killed: {reason}" if reason and reason != "Error" else "Killed before it reported"


def _warning(case: Case, dead: list[OpenReport]) -> Finding | None:
    """Only for a flag on the node: an entry in the older map usually clears by itself."""
    doomed = [
        report for report in dead if report.node and not report.node.task_result_synced and report.writer is Writer.DEAD
    ]
    if not doomed:
        return None
    return Finding(
        since=facts.since(case, *(report.ended_at for report in doomed)),
        cause=_cause(doomed[0]),
        summary=f"Step {quoted(lost.step for lost in doomed)} never reported. The run may hang once the rest is done.",
        evidence=evidence(*facts.about_reports(case, doomed)),
        is_warning=True,
    )
