from dataclasses import replace
from datetime import datetime

from reconciler.actions.crons.definition import CronDefinition
from reconciler.actions.definition import BaseParams
from reconciler.argo import CronCase, flaw_of
from reconciler.plans import Plan, Starts, crons
from reconciler.plans.reruns.resubmission import generated_name


class Action(CronDefinition):
    """Start a run of a CronWorkflow now, outside its schedule. It stands for no tick."""

    title = "Run now"

    def plan(self, case: CronCase, params: BaseParams, now: datetime) -> Plan:
        cron = case.cron
        if (flaw := flaw_of(cron, case.fleet)) and flaw.spoils_runs:
            raise self.refusal(case, f"The run would fail at once, because {flaw.text}.")
        name = generated_name(f"{cron.meta.name}-", cron.meta.uid, now)
        write = crons.new_run(cron, name, now)
        return Plan(
            self.name,
            "Run it now",
            effects=("A new run starts from the CronWorkflow's spec, with the present as its scheduled time.",),
            costs=tuple(crons.overlap_costs(case)),
            cautions=tuple(crons.overlap_cautions(case)),
            writes=(replace(write, description="Create a run; the end of its name is drawn anew after the preview"),),
            goal=Starts(name, cron.meta.uid),
        )
