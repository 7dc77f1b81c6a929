"""Which runs of a group of failures must not start again with the rest. Nobody has picked them one by one."""

from collections.abc import Sequence

from reconciler.argo import Fleet
from reconciler.models import Failure, Workflow


def held_back(rows: Sequence[Workflow], fleet: Fleet) -> dict[Workflow, str]:
    """Return them, each with the reason."""
    stopped = set(
        Failure.objects.filter(pk__in=[row.pk for row in rows], was_shut_down=True).values_list("pk", flat=True)
    )
    reasons = {row: "Someone stopped it." for row in rows if row.pk in stopped and len(stopped) < len(rows)}
    busy = {(run.namespace, run.cron) for run in fleet.runs.values() if not run.is_completed}
    for row in sorted(rows, key=lambda row: (row.created_at, row.name), reverse=True):
        name = (row.namespace, row.cron)
        if row in reasons or not (cron := fleet.crons.get(name)) or cron.policy == "Allow":
            continue
        if name in busy:
            reasons[row] = f"Its CronWorkflow's concurrencyPolicy is {cron.policy}, and another of its runs goes first."
        busy.add(name)
    return reasons
