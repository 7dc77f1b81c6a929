"""How long an unfinished run usually takes, and when it should be done."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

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
    paces = {}
    for row in running:
        usual = baselines[row.pk]
        low = int(usual.low.total_seconds())
        high = int(usual.high.total_seconds())
        end = row.started_at + usual.high if row.started_at else None
        pace = Pace(usual.runs, usual.usually, low, high, end)
        paces[row.pk] = pace if usual.is_enough else Pace(usual.runs, usual.usually)
    return paces
