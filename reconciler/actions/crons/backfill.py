from datetime import UTC, datetime, timedelta
from typing import Annotated

import msgspec

from reconciler import RefloatError
from reconciler.actions.crons.definition import CronDefinition
from reconciler.actions.definition import BaseParams, Done, Progress, Send, Wait, param
from reconciler.argo import (
    LONGEST_CRON_NAME,
    CronCase,
    flaw_of,
    has_fixed_ticks,
    run_name,
    tick_to_catch_up,
    ticks_between,
    why_no_fixed_ticks,
)
from reconciler.plans import Plan, Write, crons, timestamp
from reconciler.utils import count, listed, shortened

MISSED = "missed"
MOST_TICKS = 200
_SECOND = timedelta(seconds=1)


class Action(CronDefinition):
    """Start the runs of ticks that had none, the oldest first and a few at a time."""

    class Params(BaseParams, frozen=True):
        ticks: Annotated[
            str,
            param(f"which ticks: {MISSED}, or times (2026-12-25T03:00Z) and ranges (FROM..TO), with commas", "--ticks"),
        ] = MISSED
        at_once: Annotated[int, param("how many may run at once", "--at-once"), msgspec.Meta(ge=1, le=50)] = 1

    title = "Backfill"
    success = "Argo has started the run of each tick."
    timeout = timedelta(hours=24)
    poll_seconds = 3.0

    def plan(self, case: CronCase, params: Params, now: datetime) -> Plan:
        self._check(case, params)
        chosen = _chosen(case, params.ticks, now)
        done = [tick for tick in chosen if _has_a_run(case, tick)]
        left_out = [f"Left out, because it has had its run: {listed(map(timestamp, done))}."] if done else []
        why_none = "Each of these ticks has had its run." if chosen else "No such tick was missed."
        if (owed := tick_to_catch_up(case.cron, now)) and owed in chosen and owed not in done:
            why_none = f"Argo starts {timestamp(owed)} itself if it can, within the startingDeadlineSeconds."
            left_out.append(f"Left out: {why_none}")
        if not (ticks := [tick for tick in chosen if tick not in done and tick != owed]):
            raise self.refusal(case, why_none)
        unsure = [timestamp(tick) for tick in ticks if not _is_surely_missed(case, tick)]
        doubt = f"Refloat cannot tell whether {count(len(unsure), 'tick')} had a run that has since been deleted."
        return Plan(
            self.name,
            f"Backfill {count(len(ticks), 'tick')}",
            effects=(
                f"A run starts for {listed(map(timestamp, ticks), most=8)}, with that as its scheduled time.",
                f"The oldest comes first, and at most {count(params.at_once, 'run')} will be active at once.",
                "Each run has the CronWorkflow's spec as it is when the run starts.",
                *left_out,
            ),
            costs=(doubt,) if unsure else (),
            losses=tuple(f"{time} may run a second time" for time in unsure),
            cautions=tuple(crons.overlap_cautions(case)),
            writes=(_start(case, ticks[0]),),
            goal=crons.TicksStart(tuple(ticks)),
            params={"ticks": ",".join(map(timestamp, ticks)), "at_once": params.at_once},
        )

    def next_step(self, case: CronCase, params: Params, progress: Progress) -> Send | Wait | Done:
        ticks = list(map(_time, params.ticks.split(",")))
        left = [tick for tick in ticks if not _has_a_run(case, tick) and timestamp(tick) not in progress.sent]
        if not left or progress.is_overdue:
            return Done()
        if flaw := _why_runs_would_fail(case):
            return Wait(f"the CronWorkflow is corrected, since {flaw}")
        if len(active := _active(case)) >= params.at_once:
            return Wait(f"{listed(active)} ended")
        return Send(timestamp(left[0]), (_start(case, left[0]),))

    def _check(self, case: CronCase, params: Params) -> None:
        cron = case.cron
        if not has_fixed_ticks(cron):
            raise self.refusal(case, why_no_fixed_ticks(cron.schedules))
        if flaw := _why_runs_would_fail(case):
            raise self.refusal(case, f"Each run would fail at once, because {flaw}.")
        if cron.policy != "Allow" and params.at_once > 1:
            raise self.refusal(case, f"Its concurrencyPolicy is {cron.policy}, so backfill one run at a time.")
        if cron.policy != "Allow" and (active := crons.unfinished(case)):
            reason = (
                f"Its concurrencyPolicy is {cron.policy}, and {listed(active)} is active; let that end, or stop it."
            )
            raise self.refusal(case, reason)
        if len(active := _active(case)) >= params.at_once:
            raise self.refusal(case, f"An earlier backfill's {listed(active)} is active; wait, or allow more at once.")


def _why_runs_would_fail(case: CronCase) -> str:
    flaw = flaw_of(case.cron, case.fleet)
    return flaw.text if flaw and (flaw.spoils_runs or len(case.cron.meta.name) > LONGEST_CRON_NAME) else ""


def _active(case: CronCase) -> list[str]:
    """Return the runs that count towards the limit."""
    return [name for name in crons.unfinished(case) if name in case.backfilled or case.cron.policy != "Allow"]


def _start(case: CronCase, tick: datetime) -> Write:
    return crons.new_run(case.cron, run_name(case.cron.meta.name, tick), tick)


def _has_a_run(case: CronCase, tick: datetime) -> bool:
    is_there = (case.cron.meta.namespace, run_name(case.cron.meta.name, tick)) in case.fleet.runs
    return is_there or tick in case.started or tick in case.attempted or tick == case.cron.status.last_scheduled_time


def _is_surely_missed(case: CronCase, tick: datetime) -> bool:
    return tick in case.missed or tick in case.skipped


def _chosen(case: CronCase, written: str, now: datetime) -> list[datetime]:
    if written.strip() == MISSED:
        return sorted(case.missed)
    ticks: set[datetime] = set()
    for part in written.split(",", MOST_TICKS):
        start, is_range, end = part.partition("..")
        first = _time(start)
        last = _time(end) if is_range else first
        found = ticks_between(case.cron, first - _SECOND, min(last, now), MOST_TICKS + 1)[0]
        if not found and not (first == last and _is_surely_missed(case, first)):  # of an earlier schedule
            raise RefloatError(
                f"{case.cron.full_name} had no tick at {part.strip()}; `refloat cron show` lists its ticks."
            )
        ticks.update(found or [first])
        if len(ticks) > MOST_TICKS:
            raise RefloatError(f"One backfill takes at most {MOST_TICKS} ticks; choose fewer.")
    return sorted(ticks)


def _time(written: str) -> datetime:
    try:
        time = datetime.fromisoformat(written.strip())
        if not 1970 < time.year < 9000:
            raise ValueError
    except ValueError:
        raise RefloatError(f"{shortened(written, 60)!r} is not a time; write it like 2026-12-25T03:00Z.") from None
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
