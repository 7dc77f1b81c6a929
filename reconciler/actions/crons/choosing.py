"""From the names of a CronWorkflow and an action to a Plan."""

from dataclasses import dataclass
from functools import cache

from reconciler import Actor, BusyError, RefloatError, Role
from reconciler.actions.choosing import Request
from reconciler.actions.crons import backfill, resume, run, suspend
from reconciler.actions.crons.definition import PREFIX, CronDefinition
from reconciler.actions.definition import Offer
from reconciler.audit import auditing
from reconciler.crons.reading import FreshCron, read_cron
from reconciler.models import Action, CronWorkflow, Revision, exclusive
from reconciler.policy.authority import require
from reconciler.targets.target import Target
from reconciler.utils import clock, count

BACKFILL = PREFIX + "backfill"


@dataclass(frozen=True)
class CronChoice:
    fresh: FreshCron
    offer: Offer


@cache
def cron_definitions() -> dict[str, CronDefinition]:
    names = {PREFIX + module.__name__.rpartition(".")[2]: module for module in (suspend, resume, run, backfill)}
    return {name: module.Action(name) for name, module in names.items()}


def choose_for_cron(target: Target, request: Request) -> CronChoice:
    definition = cron_definitions()[request.action]
    params = definition.parse(request.arguments)
    fresh = read_cron(target, request.workflow, request.uid)
    if request.action == BACKFILL and backfill_of(fresh.row):
        raise BusyError(f"A backfill of {fresh.row} is under way; wait for it, or cancel it.")
    return CronChoice(fresh, definition.offer(fresh.case, params, fresh.now))


def backfill_of(row: CronWorkflow) -> Action | None:
    """Return the one that has begun to start runs, and has not ended."""
    return Action.objects.under_way().filter(cron=row, name=BACKFILL, progress__isnull=False).for_display().first()


def cancel_backfill(row: CronWorkflow, actor: Actor) -> Action:
    """Start no more runs. Whoever runs the backfill loses its claim before its next write."""
    place = auditing.Place.of(row)
    with auditing.attempt(actor, "cancel-backfill", place):
        require(actor.at(row.cluster_id), Role.OPERATOR, row.namespace)
    with exclusive():
        if not (action := backfill_of(row)):
            raise RefloatError(f"No backfill of {row} is under way.")
        started = count(sum(write["result"] == "applied" for write in action.writes), "run")
        action.state = Action.State.ENDED
        action.outcome = Action.Outcome.FAILED
        action.detail = f"{actor.name} cancelled it after it had started {started}."
        action.ended_at = clock.now()
        action.save(update_fields=["state", "outcome", "detail", "ended_at"])
        auditing.done(actor, "cancel-backfill", str(action), place)
        Revision.advance()
    return action
