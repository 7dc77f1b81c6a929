"""The Fleet page as data: the doctor's checkup, with the locks and crons that an actor may see."""

from dataclasses import dataclass

from reconciler.actors import Actor
from reconciler.argo.fleet.crons import CronState, cron_states
from reconciler.argo.fleet.lock_reports import LockReport, lock_reports
from reconciler.argo.objects.kinds import Kind
from reconciler.doctor.reading import Survey
from reconciler.doctor.report import Checkup, check_up, gaps_in


@dataclass(frozen=True)
class Overview(Checkup):
    locks: list[LockReport]  # the troubled first
    crons: list[CronState]  # likewise
    cron_problems: list[str]  # why CronWorkflows could not be listed


def overview_of(survey: Survey, actor: Actor) -> Overview:
    crons = [each for each in cron_states(survey.fleet, survey.read_at) if actor.sees(each.namespace)]
    return Overview(
        **vars(check_up(survey, actor)),
        locks=lock_reports(survey.fleet, actor.sees),
        crons=sorted(crons, key=lambda each: not (each.missed or each.problem)),
        cron_problems=gaps_in(survey, Kind.CRON, actor),
    )
