"""The home, failure and schedule pages over a large archive: `python -m benchmarks.attention`, as root.

The archive is the archive benchmark's, imported and learnt, and then grown by SQL. It ends an hour ago. One run in ten
has failed, for one of 200 causes, of which the largest has a third. Only the last two days' copies get bodies, since no
page reads older ones. The cluster has 1,000 hourly CronWorkflows with 200 ticks each. `--stopped` of them start no
runs, and `--stuck` runs cannot pull one of 20 images. A figure is the 95th percentile of serial requests after one that
is not counted, and the slowest of them. The first page of workflows is timed in the same run, to compare with.
"""

import json
import os
import signal
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from benchmarks.archive import data
from benchmarks.archive.queries import time_request
from benchmarks.archive.stores import REFRESH, Postgresql, Sqlite, Store
from benchmarks.console.data import NAMESPACE
from benchmarks.console.report import hardware
from benchmarks.console.sides import Side, refloat_server
from benchmarks.errors import BenchmarkError
from benchmarks.fleet.processes import p95
from benchmarks.isolation import isolate
from benchmarks.running import leave, progress, require_programs
from tests.support import until
from tests.support.argo_database import ArgoDatabase
from tests.support.databases import Postgres
from tests.support.kube import Kube
from tests.support.plane import ControlPlane
from tests.support.runs import add_cron, add_running, ago

_CRONS = 1000
_IMAGES = 20
_REFERENCE = "The list of workflows"


def main() -> None:
    options = _options()
    if os.geteuid():
        raise BenchmarkError("Run this as root: in the network namespace, PostgreSQL needs another user to run as.")
    isolate("benchmarks.attention")
    require_programs("etcd", "kube-apiserver")
    signal.signal(signal.SIGTERM, leave)
    with Postgres("--shared_buffers=1GB", "--max_wal_size=4GB") as server, ControlPlane() as plane:
        plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
        _fill(kube := Kube(plane, NAMESPACE), options)
        progress(f"Loading {options.rows:,} rows into Argo's table")
        data.load(theirs := ArgoDatabase(server), options.rows, until=ago(hours=1))
        stores = [Sqlite(plane.folder / "sqlite"), Postgresql(plane.folder / "postgresql", server)]
        figures = {
            store.name: _measure(store, theirs, kube, options) for store in stores if options.only in (None, store.name)
        }
    print(
        "| p95 (slowest), and times the list of workflows | "
        + " | ".join(figures)
        + " |\n|---"
        + "|---" * len(figures)
        + "|"
    )
    for page in next(iter(figures.values())):
        cells = (_cell(times[page], times[_REFERENCE]) for times in figures.values())
        print(f"| {page} | {' | '.join(cells)} |")
    print(f"\n{options.grown:,} runs. {hardware()}")


def _cell(seconds: list[float], reference: list[float]) -> str:
    return f"{1000 * p95(seconds):.0f} ms ({1000 * max(seconds):.0f}), {p95(seconds) / p95(reference):.1f}×"


def _fill(kube: Kube, options: Namespace) -> None:
    def cron(number: int) -> None:
        last = ago(days=10).replace(minute=number % 60, second=0)
        add_cron(kube, f"cron-{number}", f"{last.minute} * * * *", last=last, suspend=number >= options.stopped)

    def run(number: int) -> None:
        waiting = {"reason": "ImagePullBackOff", "message": "Back-off"}
        add_running(kube, f"stuck-{number}", 3000, waiting, image=f"example.test/app:{number % _IMAGES}", host="node")

    progress("Filling the cluster")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(cron, range(_CRONS)))
        list(pool.map(run, range(options.stuck)))


def _measure(store: Store, theirs: ArgoDatabase, kube: Kube, options: Namespace) -> dict[str, list[float]]:
    progress(f"Importing into {store.name}")
    store.bring_in(theirs, options.rows)
    progress(f"  learnt {options.rows / store.learn():,.0f} runs a second")
    progress(f"Growing {store.name} to {options.grown:,} runs")
    store.grow(options.rows, options.grown)
    _grow_failures(store)
    progress(f"Timing {store.name}")
    with refloat_server(kube, options.stuck, store.settings) as refloat:
        until(lambda: _json(refloat, "/api/v1/causes")["total"] >= _IMAGES + options.stopped, "every cause", 900)
        until(lambda: b"<b>1000</b> CronWorkflows" in time_request(refloat, "/crons/", {}, 0)[1], "every cron", 900)
        store.run(REFRESH)
        return {
            name: time_request(refloat, *address, options.repeats)[0]
            for name, address in _pages(refloat, options).items()
        }


def _grow_failures(store: Store) -> None:
    """Give each failed copy a failure, as learning would, and the newest copies the body of a run that ended alike."""
    same = "cluster_id, namespace, is_from_cron, was_shut_down, node_id, step, reason, exit_code, pattern"
    seconds = "unixepoch(run.finished_at)" if store.name == "SQLite" else "extract(epoch FROM run.finished_at)"
    cause = "CASE WHEN run.id % 3 = 0 THEN 0 ELSE run.id / 10 % 200 END"
    with closing(store.connect()) as connection:
        connection.execute(
            f"INSERT INTO reconciler_failure (workflow_id, key, failed_at, series, source, host, {same}) "
            f"SELECT run.id, 'cause' || ({cause}), {seconds}, run.series, run.template, 'node-' || (run.id / 7 % 40), "
            f"one.{same.replace(', ', ', one.')} "
            "FROM reconciler_workflow run, (SELECT * FROM reconciler_failure LIMIT 1) one "
            "WHERE run.phase = 'Failed' AND run.id NOT IN (SELECT workflow_id FROM reconciler_failure)"
        )
        for phase in ("Succeeded", "Failed"):
            connection.execute(
                "INSERT INTO reconciler_workflowbody (workflow_id, manifest, pods) "
                "SELECT run.id, one.manifest, one.pods "
                "FROM reconciler_workflow run, (SELECT manifest, pods FROM reconciler_workflowbody "
                f"JOIN reconciler_workflow ON id = workflow_id WHERE phase = '{phase}' LIMIT 1) one "
                f"WHERE run.phase = '{phase}' AND run.uid LIKE '%-new' AND run.created_at > '{ago(days=2):%F %T}'"
            )
    store.settle()


def _pages(refloat: Side, options: Namespace) -> dict[str, tuple[str, dict[str, str]]]:
    cause = _json(refloat, "/api/v1/causes")["causes"][0]
    cron = _json(refloat, "/api/v1/crons")["items"][0]
    if (cause["runs"], len(cron["ticks"]), _json(refloat, "/api/v1/failures")["groups"][0]["key"]) != (
        -(-options.stuck // _IMAGES),
        20,
        "cause0",
    ):
        raise BenchmarkError("The pages do not show the data that was loaded.")
    return {
        _REFERENCE: ("/workflows/", {}),
        "Home": ("/", {}),
        "A cause": (f"/causes/{cause['key']}/", {}),
        **{f"Failures, {since}": ("/failures/", {"since": since}) for since in ("24h", "7d", "30d")},
        **{f"The largest group, {since}": ("/failures/cause0/", {"since": since}) for since in ("24h", "30d")},
        "Schedules": ("/crons/", {}),
        "Schedules, the last page": ("/crons/", {"page": "20"}),
        "A CronWorkflow": (f"/crons/{NAMESPACE}/{cron['name']}/{cron['uid']}/", {}),
        **{f"API: {name}": (f"/api/v1/{name}", {}) for name in ("causes", "failures", "crons")},
    }


def _json(refloat: Side, path: str) -> dict:
    return json.loads(time_request(refloat, path, {}, 0)[1])


def _options() -> Namespace:
    parser = ArgumentParser(description=__doc__, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=20_000, help="runs that are imported")
    parser.add_argument("--grown", type=int, default=1_000_000, help="runs in all")
    parser.add_argument("--stuck", type=int, default=600, help=f"runs, at least {_IMAGES}")
    parser.add_argument("--stopped", type=int, default=100, help="CronWorkflows")
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--only", choices=["SQLite", "PostgreSQL"])
    return parser.parse_args()


if __name__ == "__main__":
    try:
        main()
    except (BenchmarkError, TimeoutError) as error:
        sys.exit(str(error))
