"""One CronWorkflow with all that is needed to judge it."""

from dataclasses import dataclass, field
from datetime import datetime

from reconciler.argo.fleet.fleet import Fleet, Name
from reconciler.argo.fleet.runs import Run
from reconciler.argo.objects import Cron
from reconciler.argo.timing.baselines import Baseline


@dataclass(frozen=True)
class CronCase:
    cron: Cron
    fleet: Fleet
    is_current: bool = True  # a file of unknown age shows no missed tick
    why_controller_is_down: str = ""
    is_controller_alive: bool = False
    troubled: frozenset[str] = frozenset()  # UIDs of runs that are stuck or late
    # The rest is known only with a database.
    usual: Baseline = field(default_factory=Baseline)  # of its runs
    watched_since: datetime | None = None
    excused_until: datetime | None = None  # when a reason not to run was last seen to come or go
    started: frozenset[datetime] = frozenset()  # ticks that have had a run
    attempted: frozenset[datetime] = frozenset()  # for which the backfill under way may have created one
    backfilled: frozenset[str] = frozenset()  # names of the runs that backfills have created
    missed: frozenset[datetime] = frozenset()  # that are known to have had none
    skipped: frozenset[datetime] = frozenset()  # likewise, but on purpose

    @property
    def runs(self) -> list[Run]:
        """Those that are in the cluster."""
        return self.fleet.index(_runs_by_cron).get(self.cron.key, [])


def _runs_by_cron(fleet: Fleet) -> dict[Name, list[Run]]:
    found: dict[Name, list[Run]] = {}
    for run in fleet.runs.values():
        if run.cron:
            found.setdefault((run.namespace, run.cron), []).append(run)
    return found
