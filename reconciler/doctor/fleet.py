"""The Fleet page as data: the doctor's report, with the locks and crons that an actor may see."""

from dataclasses import dataclass

from reconciler import Actor
from reconciler.argo import CronState, Kind, LockReport, cron_states, lock_reports
from reconciler.doctor.reading import DoctorReading
from reconciler.doctor.report import DoctorReport, gaps_in, report_on


@dataclass(frozen=True)
class FleetReport(DoctorReport):
    locks: list[LockReport]  # the troubled first
    crons: list[CronState]  # likewise
    cron_problems: list[str]  # why CronWorkflows could not be listed


def fleet_report_of(reading: DoctorReading, actor: Actor) -> FleetReport:
    crons = [state for state in cron_states(reading.fleet, reading.read_at) if actor.sees(state.namespace)]
    return FleetReport(
        **vars(report_on(reading, actor)),
        locks=lock_reports(reading.fleet, actor.sees),
        crons=sorted(crons, key=lambda cron: not (cron.missed or cron.problem)),
        cron_problems=gaps_in(reading, Kind.CRON, actor),
    )
