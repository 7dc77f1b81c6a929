"""How often a healthy step is flagged, and how soon a hung one is: `python -m benchmarks.baselines`.

Each series starts with no history and learns as Refloat does, so its first runs are judged on very little.
"""

import math
import random
from argparse import ArgumentParser
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median, quantiles

from reconciler.argo import MOST_RUNS, Baseline

Draw = Callable[[random.Random, int], float]  # the seconds of the run with this number
_MINUTES = 300


def _steady(draw: random.Random, _: int) -> float:
    return _MINUTES * draw.lognormvariate(0, 0.15)


def _two_modes(share: float, factor: float) -> Draw:
    return lambda draw, number: _steady(draw, number) * (factor if draw.random() < share else 1)


def _all_at_once(draw: random.Random, number: int) -> float:
    return _two_modes(0.2, 6)(draw, number) * draw.paretovariate(3) * math.exp(number / 500)


HISTORIES: dict[str, Draw] = {
    "steady": _steady,
    "log-normal, sigma 1": lambda draw, _: _MINUTES * draw.lognormvariate(0, 1),
    "Pareto, alpha 1.5": lambda draw, _: _MINUTES * draw.paretovariate(1.5),
    "doubling every 100 runs": lambda draw, number: _steady(draw, number) * 2 ** (number / 100),
    "one in 3 takes 10 times as long": _two_modes(1 / 3, 10),
    "one in 20 takes 5 times as long": _two_modes(1 / 20, 5),
    "tail, trend and two modes": _all_at_once,
}
# The first run of a mode that is both rare and far slower cannot be told from a hang by its duration.
BEYOND_REACH: dict[str, Draw] = {"one in 30 takes 30 times as long": _two_modes(1 / 30, 30)}


@dataclass
class Outcome:
    judged: int = 0
    flagged: int = 0
    delays: list[float] = field(default_factory=list)  # when a hang would be flagged, in medians of its history


def replay(history: Draw, series: int, runs: int, seed: int) -> Outcome:
    draw = random.Random(seed)
    outcome = Outcome()
    for _ in range(series):
        seen = deque[int](maxlen=MOST_RUNS)
        for number in range(runs):
            seconds = history(draw, number)
            if (usual := Baseline(tuple(sorted(seen)))).is_enough:
                limit = usual.limit()
                outcome.judged += 1
                outcome.flagged += seconds > limit.total_seconds()
                outcome.delays.append(limit / usual.median)
            seen.append(round(seconds))
    return outcome


def loops(history: Draw, number: int, items: int, seed: int) -> Outcome:
    """Judge the slowest item of each loop by the others, with no history."""
    draw = random.Random(seed)
    outcome = Outcome(judged=number)
    for _ in range(number):
        *others, last = sorted(history(draw, 0) for _ in range(items))
        siblings = Baseline.of(others)
        limit = siblings.limit_for_the_last()
        outcome.flagged += last > limit.total_seconds()
        outcome.delays.append(limit / siblings.median)
    return outcome


def _cells(outcome: Outcome) -> str:
    delay = f"{median(outcome.delays):.0f}× ({quantiles(outcome.delays, n=20)[-1]:.0f}×)"
    return f"{1000 * outcome.flagged / outcome.judged:.2f} | {delay}"


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=200)
    parser.add_argument("--runs", type=int, default=500, help="of each series")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print("| Durations | Healthy runs flagged, of 1,000 | Hang flagged at | Loops of 20 flagged, of 1,000 | At |")
    print("|---|---|---|---|---|")
    for name, history in (HISTORIES | BEYOND_REACH).items():
        by_history = replay(history, options.series, options.runs, options.seed)
        by_siblings = loops(history, 100 * options.series, 20, options.seed)
        print(f"| {name} | {_cells(by_history)} | {_cells(by_siblings)} |", flush=True)


if __name__ == "__main__":
    main()
