"""The command: its flags, and the order of the run. The package's docstring states the method."""

import signal
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from contextlib import ExitStack

from playwright.sync_api import Browser, sync_playwright

from benchmarks import console
from benchmarks.console.data import NAMESPACE, FanOut, load_small_runs
from benchmarks.console.report import Row, conditions, tables
from benchmarks.console.sides import argo_server, refloat_server
from benchmarks.console.trials import ROWS, Trials, most_changes
from benchmarks.errors import BenchmarkError
from benchmarks.isolation import isolate
from benchmarks.running import leave, progress, require_programs
from tests.support.browser import QUIET, find_chromium
from tests.support.kube import Kube
from tests.support.plane import ControlPlane

_MOST_OPENED = 5000  # Refloat draws no more of one fan-out


def main() -> None:
    options = _options()
    isolate(console.__name__)
    require_programs("etcd", "kube-apiserver", "argo")
    signal.signal(signal.SIGTERM, leave)
    with sync_playwright() as playwright:
        if not (chromium := find_chromium(playwright)):
            raise BenchmarkError("Chromium is not on PATH; `make browser` installs one.")
        with playwright.chromium.launch(executable_path=chromium, args=QUIET) as browser, ControlPlane() as plane:
            # Not `with Kube`, which would end by deleting thousands of workflows from a plane about to be dropped.
            plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
            print(_measure(options, Kube(plane, NAMESPACE), browser))
    progress("Done")


def _measure(options: Namespace, kube: Kube, browser: Browser) -> str:
    progress(f"Loading {options.workflows:,} workflows")
    load_small_runs(kube, options.workflows)
    graph, wide = FanOut(kube, options.graph), FanOut(kube, options.wide)
    with ExitStack() as servers:
        progress("Starting both servers")
        # One after the other: on a small machine, one's first list can make the other's first request time out.
        refloat = servers.enter_context(refloat_server(kube, options.workflows + 2))
        argo = servers.enter_context(argo_server(kube))
        argo.wait_for(graph)
        both = Trials(browser, [argo, refloat], options.repeats)
        both.warm_up(graph)
        progress("Timing the list and the graphs")
        times = [
            Row("List, first rows", both.list_page(), faster=5),
            Row(f"Graph of {graph.size:,} nodes, folded", both.folded_graph(graph), faster=5),
            Row(f"Opening a fan-out of {wide.size:,}", both.opening(wide), faster=15),
        ]
        progress("Counting bytes")
        change = f"Bytes when 1 node of {graph.size:,} changes"
        sizes = [
            Row(f"{change}, folded", both.one_change(graph, is_open=False), under=2000),
            Row(f"{change}, opened", both.one_change(graph, is_open=True), under=2000),
            Row("Bytes for a first visit", both.first_visit(), under=150_000),
        ]
        # Last, and without Argo: it may need a compression that Argo reads only from 4.1.
        progress("Timing the largest graph")
        argo.child.stop()
        huge = FanOut(kube, options.huge)
        alone = Trials(browser, [refloat], options.repeats)
        times.append(Row(f"Graph of {huge.size:,} nodes, folded", alone.folded_graph(huge), under=5))
    kubernetes = kube.plane.request("GET", "/version")["gitVersion"]
    about = conditions(options.workflows, [graph, wide, huge], options.repeats, browser.version, kubernetes)
    return f"{tables(times + sizes)}\n\n{about}"


def _options() -> Namespace:
    parser = ArgumentParser(
        f"python -m {console.__name__}", description=console.__doc__, formatter_class=RawDescriptionHelpFormatter
    )
    for flag, default, text in (
        ("--workflows", 5000, "small workflows in the list"),
        ("--graph", 1000, "nodes of the fan-out that is loaded folded, and whose changes are counted"),
        ("--wide", 3000, "nodes of the fan-out that is opened"),
        ("--huge", 50_000, "nodes of the fan-out that only Refloat draws"),
        ("--repeats", 5, "loads behind each median time"),
    ):
        parser.add_argument(flag, type=int, default=default, metavar="N", help=f"{text} (default: {default})")
    options = parser.parse_args()
    if options.repeats < 1 or options.workflows < ROWS:
        parser.error(f"--repeats must be at least 1, and --workflows at least {ROWS}")
    fewest = 2 * most_changes(options.repeats) + 4  # half the steps are running, and each change ends one
    if not fewest <= options.graph < options.wide < options.huge or options.wide > _MOST_OPENED:
        parser.error(f"the sizes must be {fewest} <= --graph < --wide < --huge, with --wide at most {_MOST_OPENED}")
    return options


if __name__ == "__main__":
    try:
        main()
    except (BenchmarkError, TimeoutError) as error:
        sys.exit(str(error))
