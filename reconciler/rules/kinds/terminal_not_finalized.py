from dataclasses import replace
from datetime import datetime, timedelta

from reconciler.argo import Case, Kind, Writer, keys, open_reports
from reconciler.plans import Completes
from reconciler.plans.remedies import closing, nudging, settling
from reconciler.rules import Finding, evidence, facts, rule
from reconciler.utils import quoted

_SYMPTOMS = ("finished-with-live-nodes", "artifact-gc-finalizer")


@rule(
    "Ended, but never finalized", grace=timedelta(minutes=2), rank=20, remedies=("mark-reported", "nudge", "finalize")
)
def terminal_not_finalized(case: Case, now: datetime) -> Finding | None:
    """The run is Failed or Succeeded but has no `finishedAt`, so `argo wait` hangs and its TTL never comes.

    ## Why it happens

    Argo 3.5.3 to 3.5.5 set the phase at once, and the rest only when every step has reported its outputs. A step that
    was killed, or whose service account may not write task results, never does. Up to 3.5.2 the same follows when a
    daemon step is still up as the run ends.

    ## How Refloat knows

    The phase is terminal, the run is not finalized, and whatever could still report has ended. A stopped run looks the
    same while it uploads its outputs, so nothing is reported while that container runs.

    ## What to do

    - **Mark the step as reported** (`mark-reported`). Argo then finalizes, archives and cleans up the run itself. It
      needs confirmation when a step succeeded and its outputs were never recorded.
    - **Make Argo look at it again** (`nudge`), when every step has reported and the status does not say so. If Argo's
      last write to an ended run meets a conflict, it does not try again.
    - **Finalize it from outside** (`finalize`) is offered when no report is open, so that Argo will never finish the
      job. It skips Argo's archive and clean-up, and always needs confirmation.

    ## What does not help

    Writing `finishedAt` by hand frees `argo wait` and nothing else. Setting the `completed` label by hand makes any TTL
    delete the workflow at once.
    """
    workflow = case.workflow
    has_end = workflow.status.finished_at is not None
    if not workflow.is_terminal or (has_end and workflow.meta.labels.get(keys.COMPLETED) != "false"):
        return None
    reports = [] if workflow.is_completed else open_reports(case)
    if any(report.writer is Writer.ALIVE for report in reports):
        return None
    since = facts.since(case, case.last_step_at, *(report.ended_at for report in reports))
    lacks = (
        "is not labelled completed, so its TTL never comes" if has_end else "has no finish time, so `argo wait` hangs"
    )
    state = f"The run is {workflow.status.phase} but {lacks}."
    if reports:
        return Finding(
            since=since,
            cause="A step never reported",
            summary=f"{state} Argo waits for {quoted(late.step for late in reports)}, which cannot report any more.",
            evidence=evidence(*facts.about_reports(case, reports)),
            nodes=tuple(report.node.id for report in reports if report.node),
            remedies=(settling.mark_reported(case, reports, since, now),),
            doubts=(*facts.doubts_about(case, reports), *facts.offloaded(case)),
            explains=_SYMPTOMS,
        )
    is_behind = workflow.unreported and not workflow.is_completed
    nudge = [replace(nudging.nudge(case), goal=Completes())] if is_behind else []
    daemons = [node for node in workflow.nodes.values() if node.daemoned]
    return Finding(
        since=since,
        cause="Argo will not finalize it",
        summary=f"{state} It waits for no step, yet Argo has not finished it.",
        evidence=evidence(
            f"Daemon {quoted(node.label for node in daemons)} was still up when the run ended." if daemons else None,
            "It is labelled completed, so the controller ignores it." if workflow.is_completed else None,
        ),
        nodes=tuple(node.id for node in daemons),
        remedies=(
            *nudge,
            closing.finalize(case, now),
        ),
        doubts=tuple(facts.unseen(case, Kind.TASK_RESULT)),
        grace=timedelta(minutes=10),  # a controller that is only behind leaves the same traces
        explains=_SYMPTOMS,
    )
