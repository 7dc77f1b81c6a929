"""How long an unfinished run usually takes, and when it should be done."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from reconciler import argo
from reconciler.models import Baseline, Workflow


@dataclass(frozen=True)
class Pace:
    """From the latest successes of its cron, template or inline spec. With too few, the rest is null."""

    runs: int
    text: str
    low_seconds: int | None = None  # four in five took from this long
    high_seconds: int | None = None  # to this long
    expected_end: datetime | None = None  # by when nine in ten had ended


def paces_of(rows: Iterable[Workflow]) -> dict[int, Pace]:
    """By ID, of those that are unfinished."""
    running = [row for row in rows if row.is_running]
    baselines = Baseline.objects.of_runs(running) if running else {}
    return {row.pk: _pace_of(baselines[row.pk], row.started_at) for row in running}


@lru_cache(maxsize=1000)
def _pace_of(usual: argo.Baseline, started_at: datetime | None) -> Pace:
    if not usual.is_enough:
        return Pace(usual.runs, usual.usually)
    end = started_at + usual.high if started_at else None
    return Pace(usual.runs, usual.usually, int(usual.low.total_seconds()), int(usual.high.total_seconds()), end)
