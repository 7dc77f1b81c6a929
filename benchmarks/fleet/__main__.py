"""The command: its flags, and the order of the run. The package's docstring states the method."""

import signal
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable

from playwright.sync_api import sync_playwright

from benchmarks import fleet
from benchmarks.console.data import NAMESPACE
from benchmarks.console.report import first_line, hardware
from benchmarks.errors import BenchmarkError
from benchmarks.fleet.data import Fleet
from benchmarks.fleet.report import Figures, tables
from benchmarks.fleet.trials import Trials
from benchmarks.isolation import isolate
from benchmarks.running import leave, progress, require_programs
from tests.support.browser import QUIET, find_chromium
from tests.support.plane import ControlPlane

_STAGES = ("diagnose", "pages", "changes", "tabs", "idle", "churn", "cron")
_OF_THE_SMALLEST = {"tabs", "idle", "churn"}
_AUDITED = [
    {
        "level": "Metadata",
        "userGroups": ["system:serviceaccounts"],
        "omitStages": ["ResponseStarted", "ResponseComplete"],
    }
]


def main() -> None:
    options = _options()
    isolate(fleet.__name__)
    require_programs("etcd", "kube-apiserver", "kubectl", "argo")
    signal.signal(signal.SIGTERM, leave)
    largest, stages = max(options.sizes), set(options.only)
    tenth = _measure(largest // 10, stages & {"diagnose"}, options) if "diagnose" in stages else {}
    by_size = {}
    for size in options.sizes:
        left_out = (_OF_THE_SMALLEST if size > min(options.sizes) else set()) | ({"cron"} if size < largest else set())
        by_size[size] = _measure(size, stages - left_out, options)
    print(tables(by_size, tenth), hardware(), first_line("argo", "version", "--short"), sep="\n\n")


def _measure(size: int, stages: set[str], options: Namespace) -> Figures:
    with ControlPlane(audit_rules=_AUDITED) as plane:
        progress(f"Loading {size:,} workflows")
        plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
        trials = Trials(Fleet(plane, size))

        def stage(name: str, run: Callable[[], None]) -> None:
            if name in stages:
                progress(name.capitalize())
                before = dict(trials.figures)
                run()
                progress(", ".join(f"{key} {value:.3f}" for key, value in trials.figures.items() if key not in before))

        stage("diagnose", lambda: trials.diagnose(options.repeats, with_kubectl=size == min(options.sizes)))
        progress("Starting Refloat")
        with trials.serving():
            stage("pages", trials.pages)
            stage("changes", lambda: trials.keeping_up(seconds=30))
            stage("tabs", lambda: _with_tabs(trials))
            stage("idle", lambda: trials.idle(seconds=60))
            stage("churn", lambda: trials.churn(options.churn_minutes, options.churn_rate))
        stage("cron", lambda: trials.cron(repeats=3))
        return trials.figures


def _with_tabs(trials: Trials) -> None:
    with sync_playwright() as playwright:
        if not (chromium := find_chromium(playwright)):
            raise BenchmarkError("Chromium is not on PATH; `make browser` installs one.")
        with playwright.chromium.launch(executable_path=chromium, args=QUIET) as browser:
            trials.tabs(browser, changes=21)


def _options() -> Namespace:
    parser = ArgumentParser(
        f"python -m {fleet.__name__}", description=fleet.__doc__, formatter_class=RawDescriptionHelpFormatter
    )
    parser.add_argument("--sizes", type=int, nargs="+", default=[5000, 15_000], metavar="N", help="default: 5000 15000")
    parser.add_argument("--only", nargs="+", choices=_STAGES, default=_STAGES, help="these stages")
    parser.add_argument("--repeats", type=int, default=1, metavar="N", help="runs of diagnose (default: 1)")
    parser.add_argument("--churn-minutes", type=float, default=3, metavar="M", help="of the smallest size (default: 3)")
    parser.add_argument("--churn-rate", type=int, default=10, metavar="N", help="new runs a second (default: 10)")
    options = parser.parse_args()
    if min(options.sizes) < 2000 or min(options.repeats, options.churn_rate) < 1 or options.churn_minutes < 1:
        parser.error("a size must be at least 2000, and the other numbers at least 1")
    return options


if __name__ == "__main__":
    try:
        main()
    except (BenchmarkError, TimeoutError) as error:
        sys.exit(str(error))
