from datetime import datetime

from reconciler.actions.crons.definition import CronDefinition
from reconciler.actions.definition import BaseParams
from reconciler.argo import CronCase, Kind
from reconciler.plans import Plan, merge
from reconciler.plans.crons import CronIsSuspended, unfinished
from reconciler.utils import listed


class Action(CronDefinition):
    """Keep a CronWorkflow from starting runs. Those that have started go on."""

    title = "Suspend"
    success = "It starts no run until it is resumed."

    def plan(self, case: CronCase, params: BaseParams, now: datetime) -> Plan:
        if case.cron.is_suspended:
            raise self.refusal(case, "It is suspended already.")
        going_on = [f"Its active run {listed(active)} goes on."] if (active := unfinished(case)) else []
        return Plan(
            self.name,
            "Suspend the schedule",
            effects=("Argo skips every tick until it is resumed. Skipped ticks can be backfilled.", *going_on),
            writes=(merge("Set spec.suspend to true", Kind.CRON, case.cron.meta, {"spec": {"suspend": True}}),),
            goal=CronIsSuspended(True),
        )
