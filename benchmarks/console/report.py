"""The figures as Markdown."""

import os
import platform
import re
import subprocess
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks.console.data import FanOut
from benchmarks.console.sides import Argo, Refloat
from benchmarks.console.tab import Timing
from benchmarks.console.trials import CHANGES

Sample = Timing | Counter[str]


@dataclass(frozen=True)
class Row:
    """The target is either a ratio to reach or an amount, in seconds or bytes, to stay under."""

    title: str
    samples: dict[str, Sequence[Sample]]
    faster: float | None = None
    under: float | None = None


def tables(rows: Sequence[Row]) -> str:
    figures = table(["", Argo.name, Refloat.name, "Ratio", "Target", "Result"], map(_figures, rows))
    details = ([row.title, *(_detail(row.samples.get(side.name)) for side in (Argo, Refloat))] for row in rows)
    return f"{figures}\n\n{table(['In detail', Argo.name, Refloat.name], details)}"


def conditions(small_runs: int, fan_outs: Sequence[FanOut], repeats: int, chromium: str, kubernetes: str) -> str:
    stored = ", ".join(f"{run.size:,} nodes ({run.packing or 'not compressed'})" for run in fan_outs)
    commit = first_line("git", "describe", "--always", "--dirty")
    argo = first_line("argo", "version", "--short").removeprefix("argo: ")
    lines = [
        f"Data: {small_runs:,} live workflows of 12 nodes (20% running, 10% failed), and running fan-outs of {stored}.",
        f"Medians of {repeats} loads and of {CHANGES} changes; a first visit is counted once. 1 KB is 1,000 bytes.",
        "The browser's cache was empty and both servers were warm, but a node changed before each load of a graph, "
        "so Refloat had not parsed or drawn that version of the run. Argo used its faster renderer.",
        hardware(),
        f"Versions: Refloat {commit}, Python {platform.python_version()}, Argo {argo}, Kubernetes {kubernetes}, "
        f"headless Chromium {chromium}.",
    ]
    return "\n".join(f"- {line}" for line in lines)


def hardware() -> str:
    model = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"Hardware: {len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{memory:.0f} GiB; the load average over the last 5 minutes was {os.getloadavg()[1]:.1f}."
    )


def _figures(row: Row) -> list[str]:
    show = _seconds if isinstance(row.samples[Refloat.name][0], Timing) else amount_of_bytes
    ours = median(map(_amount, row.samples[Refloat.name]))
    theirs = median(map(_amount, row.samples[Argo.name])) if Argo.name in row.samples else None
    if row.faster:
        target, is_met = f"{row.faster:g} times faster", theirs >= ours * row.faster
    else:
        target, is_met = f"under {show(row.under)}", ours < row.under
    peer, ratio = ("not measured", "") if theirs is None else (show(theirs), f"{theirs / ours:,.1f}×")
    return [row.title, peer, show(ours), ratio, target, "met" if is_met else "**missed**"]


def _detail(samples: Sequence[Sample] | None) -> str:
    if not samples:
        return ""
    ordered = sorted(samples, key=_amount)
    if isinstance(middle := ordered[len(ordered) // 2], Counter):
        return ", ".join(f"{kind} {amount_of_bytes(size)}" for kind, size in middle.most_common())
    first_byte = median(each.first_byte for each in ordered)
    spread = f"{_seconds(ordered[0].seconds)} to {_seconds(ordered[-1].seconds)}"
    return spread + (f"; first byte at {_seconds(first_byte)}" if first_byte else "")


def _amount(sample: Sample) -> float:
    return sample.seconds if isinstance(sample, Timing) else sample.total()


def _seconds(amount: float) -> str:
    return f"{amount:.3g} s" if amount >= 1 else f"{amount * 1000:.0f} ms"


def amount_of_bytes(amount: float) -> str:
    scale, unit = (1e6, "MB") if amount >= 999_500 else (1e3, "KB") if amount >= 1e3 else (1, "B")
    return f"{amount / scale:.3g} {unit}"


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *rows])


def first_line(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=30).stdout.split("\n")[0]
    except (OSError, subprocess.SubprocessError):
        return "unknown"
