"""The figures as Markdown."""

import math
import platform
import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import median

from benchmarks.archive.queries import Timing
from benchmarks.archive.stores import Import
from benchmarks.console.report import amount_of_bytes, first_line, hardware, table

_SLOW = 0.2  # seconds; where Argo needs more, Refloat is to be ten times faster


@dataclass
class Figures:
    """Of one of Refloat's databases. Timings are by the query's title."""

    name: str
    imported: Import
    size: int
    beside: dict[str, Timing] = field(default_factory=dict)
    pages: dict[str, Timing] = field(default_factory=dict)
    api: dict[str, Timing] = field(default_factory=dict)


def tables(stores: Sequence[Figures], argo: dict[str, Timing], argo_size: int, count: int, total: int) -> str:
    def slowest_list(store: Figures) -> tuple[str, bool]:
        seconds, title = max((_p95(each), title) for kind in (store.pages, store.api) for title, each in kind.items())
        return f"{_ms(seconds)} at worst ({title.lower()})", seconds < 0.1

    def beside_argo(store: Figures) -> tuple[str, bool]:
        ratios = {title: _median(argo[title]) / _median(each) for title, each in store.beside.items()}
        slow = [ratio for title, ratio in ratios.items() if _median(argo[title]) > _SLOW]
        where_slow = f"at least {min(slow):,.1f}× on the {len(slow)} slow ones" if slow else "Argo is slow on none"
        least = min(ratios.values())
        return f"{where_slow}; at least {least:,.1f}× on all", least >= 1 and min(slow, default=10) >= 10

    def importing(store: Figures) -> tuple[str, bool]:
        rate, peak = store.imported.runs_a_second, store.imported.peak_bytes
        return f"{rate:,.0f} a second, in {amount_of_bytes(peak)}", rate >= 2000 and peak < 300e6

    def disk(store: Figures) -> tuple[str, bool]:
        ours, theirs = amount_of_bytes(store.size / count), amount_of_bytes(argo_size / count)
        return f"{ours}, {store.size / argo_size:.0%} of Argo's {theirs}", store.size < 0.6 * argo_size

    def row(title: str, target: str, judge: Callable[[Figures], tuple[str, bool]]) -> list[str]:
        return [title, target, *(f"{text}: {'met' if is_met else '**missed**'}" for text, is_met in map(judge, stores))]

    targets = [
        row(f"Any list over {total:,} runs", "p95 under 100 ms", slowest_list),
        row(f"Beside Argo Server, {count:,} runs", "10× where it needs over 200 ms, never slower", beside_argo),
        row(f"Import of {count:,} runs", "2,000 a second, in under 300 MB", importing),
        row("Disk per run", "under 60% of Argo's", disk),
        ["Import again, with nothing new", "", *(f"{each.imported.repeat_seconds:.1f} s" for each in stores)],
    ]
    names = [store.name for store in stores]
    beside = (
        [title, _ms(_median(theirs)), *(_against(store.beside[title], theirs) for store in stores)]
        for title, theirs in argo.items()
    )
    large = ([title, *(_ms(_p95(kind[title])) for s in stores for kind in (s.pages, s.api))] for title in argo)
    return "\n\n".join(
        [
            table(["", "Target", *names], targets),
            table([f"Median, {count:,} runs", "Argo Server", *names], beside),
            table([f"p95, {total:,} runs", *(f"{name} {kind}" for name in names for kind in ("page", "API"))], large),
        ]
    )


def conditions(count: int, total: int, repeats: int, argo_repeats: int, postgresql: str) -> str:
    commit = first_line("git", "describe", "--always", "--dirty")
    argo = first_line("argo", "version", "--short").removeprefix("argo: ")
    lines = [
        f"Data: {count:,} archived runs of 12 nodes and 7.7 KB. For the large list, Refloat's list tables were grown "
        f"to {total:,} by SQL, without the bodies.",
        f"Each figure is of {repeats} serial requests to Refloat, or {argo_repeats} to Argo, with warm caches. "
        "1 KB is 1,000 bytes.",
        hardware(),
        f"Versions: Refloat {commit}, Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, "
        f"PostgreSQL {postgresql}, Argo {argo}.",
    ]
    return "\n".join(f"- {line}" for line in lines)


def _median(timing: Timing) -> float:
    return median(timing.seconds)


def _p95(timing: Timing) -> float:
    return sorted(timing.seconds)[math.ceil(0.95 * len(timing.seconds)) - 1]


def _against(ours: Timing, theirs: Timing) -> str:
    return f"{_ms(_median(ours))} ({_median(theirs) / _median(ours):,.1f}×)"


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{int(seconds < 0.01)}f} ms"
