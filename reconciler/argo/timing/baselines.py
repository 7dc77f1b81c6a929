"""How long something usually takes, and how long is too long. docs/on-call/slow-steps.md gives the reasons."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise
from typing import Annotated

import msgspec

from reconciler.utils import count, format_duration

FEWEST_RUNS = 5
MOST_RUNS = 200
LONGEST_SECONDS = 10 * 365 * 86400
LEAST_MARGIN = timedelta(minutes=2)
_ODDS = 10_000  # against a healthy duration passing the limit, if its tail falls off no slower than a power
_TAIL = 20
_WIDEST_FACTOR = 10
_FACTORS_IN_A_LOOP = (10, 200)  # the least and the widest; items differ more than runs do

Seconds = Annotated[int, msgspec.Meta(ge=0, le=LONGEST_SECONDS)]


class Baseline(msgspec.Struct, frozen=True):
    """The durations of the latest successes, shortest first."""

    seconds: tuple[Seconds, ...] = ()

    @classmethod
    def of(cls, seconds: Sequence[float]) -> "Baseline":
        lengths = sorted(map(round, seconds))
        if lengths and not 0 <= lengths[0] <= lengths[-1] <= LONGEST_SECONDS:
            lengths = [min(max(length, 0), LONGEST_SECONDS) for length in lengths]
        return cls(tuple(lengths))

    @property
    def runs(self) -> int:
        return len(self.seconds)

    @property
    def is_enough(self) -> bool:
        return self.runs >= FEWEST_RUNS

    @property
    def median(self) -> timedelta:
        return self._quantile(0.5)

    @property
    def low(self) -> timedelta:
        return self._quantile(0.1)

    @property
    def high(self) -> timedelta:
        return self._quantile(0.9)

    @property
    def longest(self) -> timedelta:
        return self._quantile(1)

    @property
    def span(self) -> str:
        """Return the range of four in five durations, such as "4 to 6 min"."""
        low = format_duration(self.low)
        high = format_duration(self.high)
        if low == high:
            return low
        number, _, unit = low.partition(" ")
        return f"{number} to {high}" if unit == high.partition(" ")[2] else f"{low} to {high}"

    @property
    def usually(self) -> str:
        if not self.is_enough:
            return f"too little history: {count(self.runs, 'successful run')} of the {FEWEST_RUNS} needed"
        return f"usually {self.span}, over {count(self.runs, 'run')}"

    def expected(self, elapsed: timedelta) -> timedelta | None:
        """Return the median of the durations beyond `elapsed`, or None when none has lasted as long."""
        longer = self.seconds[bisect_right(self.seconds, elapsed.total_seconds()) :]
        return timedelta(seconds=longer[len(longer) // 2]) if longer and self.is_enough else None

    def limit(self) -> timedelta:
        """Return what one more run is very unlikely to take."""
        # A short history may not yet hold a rarer, slower kind of run.
        least = 2.5 + 60 / self.runs
        # A new run outlasts all earlier ones once in runs + 1, which leaves this much for the factor to cover.
        return self._beyond_longest(_ODDS / (self.runs + 1), least, _WIDEST_FACTOR)

    def limit_for_the_last(self) -> timedelta:
        """Return what the slowest item of a loop is very unlikely to take, when these are the others."""
        return self._beyond_longest(_ODDS, *_FACTORS_IN_A_LOOP)

    def _beyond_longest(self, odds: float, least: float, widest: float) -> timedelta:
        """Use Hill's estimator, with its uncertainty: the further apart the longest lie, the wider the factor."""
        size = min(_TAIL, max(2, self.runs // 2))
        logs = [math.log(seconds + 1) for seconds in reversed(self.seconds[-size - 1 :])]
        gaps = sorted(rank * (longer - shorter) for rank, (longer, shorter) in enumerate(pairwise(logs), 1))
        # The widest gap is left out, since it may lie between two kinds of run, and the rest is scaled to make up.
        spread = sum(gaps[:-1]) * size / (size - sum(1 / rank for rank in range(1, size + 1)))
        fitted = math.exp(min(spread * (odds ** (1 / size) - 1), math.log(widest)))
        return max(self.longest * max(least, fitted), self.longest + LEAST_MARGIN)

    def _quantile(self, share: float) -> timedelta:
        return timedelta(seconds=self.seconds[round(share * (self.runs - 1))] if self.seconds else 0)
