"""What a process costs, from /proc."""

import os
import re
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.errors import BenchmarkError


def megabytes(pid: int, field: str = "VmRSS") -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def run_once(command: Sequence[object], env: dict[str, str], expected: int = 0) -> tuple[float, float]:
    """Its seconds and its peak megabytes."""
    began = time.monotonic()
    process = subprocess.Popen(list(map(str, command)), env=env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != expected:
        raise BenchmarkError(f"{command[0]} exited with {process.returncode}.")
    return time.monotonic() - began, usage.ru_maxrss * 1024 / 1e6


def p95(values: Sequence[float]) -> float:
    return sorted(values)[min(len(values) - 1, int(0.95 * len(values)))]
