from dataclasses import replace
from datetime import datetime, timedelta

from reconciler.argo import MOST_MISSED, Case, Cron, Fleet, Name, cron_state
from reconciler.plans import advice, refloat
from reconciler.plans.remedies import admission
from reconciler.rules import Finding, evidence, facts, rule
from reconciler.utils import count

_FLOOR = timedelta(minutes=5)  # Argo takes a run off the list within ten seconds
# A deletion leaves no time behind, so a run that overran by less than this may have gone only a moment ago.
_FLOOR_WHEN_GONE = timedelta(minutes=30)


@rule(
    "It blocks its CronWorkflow",
    grace=timedelta(minutes=10),
    rank=90,
    judges_orphans=True,
    remedies=("unblock-cron", "check-controller"),
)
def cron_blocked(case: Case, now: datetime) -> Finding | None:
    """A CronWorkflow skips its runs because it still counts this one, which is stuck, finished or deleted, as active.

    ## Why it happens

    With `concurrencyPolicy: Forbid`, Argo skips every tick while `status.active` names a run, and records nothing about
    it. The controller takes a finished or deleted run off that list within seconds, unless it is down or very old.

    ## How Refloat knows

    The CronWorkflow is not suspended, has missed a tick, and lists this run. A run that is only slow is not reported:
    it must be stuck for another reason, or be over.

    ## What to do

    - **Repair or end this run** (`unblock-cron`), by its other finding. The next run starts at the next tick, or at
      once within `startingDeadlineSeconds`.
    - **Check the controller** (`check-controller`), when the run is already over.

    ## What does not help

    Taking an unfinished run out of `status.active`: the controller puts it back.
    """
    workflow = case.workflow
    listing = case.fleet.index(_crons_by_active_run).get(workflow.key)
    if listing is None or listing[1] not in ("", workflow.meta.uid):
        return None
    state = cron_state(listing[0], now)
    if not state.blocked_by or state.first_missed_at is None:
        return None
    missed = count(state.missed, "tick") + (" or more" if state.missed == MOST_MISSED else "")
    terminate = refloat("terminate", workflow.full_name)
    finding = Finding(
        since=facts.since(case, state.first_missed_at, workflow.status.finished_at),
        cause="A stuck run is still active",
        summary=f"CronWorkflow {state.name} starts no new run while this one is stuck.",
        evidence=evidence(f"It forbids overlapping runs, lists this one as active, and has missed {missed}."),
        remedies=(
            advice(
                "unblock-cron",
                "Repair or end this run",
                f"Apply the remedy of its other finding, or end it with {terminate}. A new run may start at once.",
            ),
        ),
        is_consequence=True,
    )
    if not workflow.is_gone and not (workflow.is_completed and workflow.status.finished_at):
        return finding
    if now - finding.since < (_FLOOR_WHEN_GONE if workflow.is_gone else _FLOOR):
        return None
    fate = "deleted" if workflow.is_gone else "finished"
    undated = "When it was deleted is unknown. If that was seconds ago, Argo is about to take it off the list."
    return replace(
        finding,
        cause=f"A {fate} run is still listed as active",
        summary=f"CronWorkflow {state.name} starts no new run, because it still counts this {fate} one as active.",
        remedies=(admission.check_controller(case),),
        doubts=(undated,) if workflow.is_gone else (),
        is_consequence=False,
    )


def _crons_by_active_run(fleet: Fleet) -> dict[Name, tuple[Cron, str]]:
    """With the UID that each lists."""
    return {
        (namespace, run.name): (cron, run.uid)
        for (namespace, _), cron in fleet.crons.items()
        for run in cron.status.active
    }
