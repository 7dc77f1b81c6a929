from datetime import datetime

from reconciler.actions.crons.definition import CronDefinition
from reconciler.actions.definition import BaseParams
from reconciler.argo import CronCase, Kind, flaw_of
from reconciler.plans import Plan, merge
from reconciler.plans.crons import CronIsSuspended


class Action(CronDefinition):
    """Let a suspended CronWorkflow start runs again."""

    title = "Resume"
    success = "It is no longer suspended."

    def plan(self, case: CronCase, params: BaseParams, now: datetime) -> Plan:
        cron = case.cron
        if cron.status.phase == "Stopped":
            raise self.refusal(case, "Its stopStrategy has ended it, which Argo does not undo; create it again.")
        if not cron.is_suspended:
            raise self.refusal(case, "It is not suspended.")
        catch_up = (
            "If the last tick lies within its startingDeadlineSeconds, Argo starts that run at once."
            if cron.spec.get("startingDeadlineSeconds")
            else "The ticks that it skipped stay skipped."
        )
        flaw = flaw_of(cron, case.fleet)
        return Plan(
            self.name,
            "Resume the schedule",
            effects=("Argo starts a run at each tick again.", catch_up),
            cautions=(f"It will still start no run, because {flaw.text}.",) if flaw else (),
            # False, and not a removal, so that the object records when it was resumed.
            writes=(merge("Set spec.suspend to false", Kind.CRON, cron.meta, {"spec": {"suspend": False}}),),
            goal=CronIsSuspended(False),
        )
