"""The command: its flags, and the order of the run. The package's docstring states the method."""

import os
import signal
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter

import pytest

from benchmarks import archive
from benchmarks.archive import data
from benchmarks.archive.queries import check_alike, is_ready, queries, time_api, time_argo, time_page
from benchmarks.archive.report import Figures, conditions, tables
from benchmarks.archive.stores import Postgresql, Sqlite, size_of
from benchmarks.console.data import NAMESPACE
from benchmarks.console.sides import argo_server, refloat_server
from benchmarks.errors import BenchmarkError
from benchmarks.isolation import isolate
from benchmarks.running import leave, progress, require_programs
from tests.support import until
from tests.support.argo_database import ArgoDatabase
from tests.support.databases import Postgres
from tests.support.kube import Kube
from tests.support.plane import ControlPlane

_FEWEST_ROWS = 200


def main() -> None:
    options = _options()
    if os.geteuid():
        raise BenchmarkError("Run this as root: in the network namespace, PostgreSQL needs another user to run as.")
    isolate(archive.__name__)
    require_programs("etcd", "kube-apiserver", "argo")
    signal.signal(signal.SIGTERM, leave)
    with Postgres("--shared_buffers=1GB", "--max_wal_size=4GB") as server, ControlPlane() as plane:
        plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
        print(_measure(options, Kube(plane, NAMESPACE), server))
    progress("Done")


def _measure(options: Namespace, kube: Kube, server: Postgres) -> str:
    count, total, folder = options.rows, options.grown, kube.plane.folder
    progress(f"Loading {count:,} rows into Argo's table")
    data.load(theirs := ArgoDatabase(server), count)
    stores, figures = [Sqlite(folder / "sqlite"), Postgresql(folder / "postgresql", server)], []
    for store in stores:
        progress(f"Importing into {store.name}")
        figures.append(Figures(store.name, store.bring_in(theirs, count), store.size()))
        progress(f"  {figures[-1].imported}, {figures[-1].size:,} bytes")
        store.learn()  # or a server would still be at it while it is timed

    for store, found in zip(stores, figures, strict=True):
        progress(f"Timing {store.name}")
        with refloat_server(kube, 0, store.settings) as refloat:
            asked = queries(refloat, count)
            found.beside = {query.title: time_api(refloat, query, options.repeats) for query in asked}
    progress("Timing Argo Server")
    with argo_server(kube, persistence=theirs.persistence(kube)) as argo:
        until(lambda: is_ready(argo), "Argo Server to list its archive", 120)
        peer = {query.title: time_argo(argo, query, options.argo_repeats) for query in asked}
    for query in asked:
        for found in figures:
            check_alike(query, found.beside[query.title], peer[query.title])

    for store, found in zip(stores, figures, strict=True):
        progress(f"Growing {store.name} to {total:,} runs")
        store.grow(count, total)
        progress(f"Timing {store.name}")
        with refloat_server(kube, 0, store.settings) as refloat:
            for query in queries(refloat, count):
                found.pages[query.title] = time_page(refloat, query, options.repeats)
                found.api[query.title] = time_api(refloat, query, options.repeats)
                check_alike(query, found.pages[query.title], found.api[query.title])
    about = conditions(count, total, options.repeats, options.argo_repeats, theirs.run("SHOW server_version")[0][0])
    return f"{tables(figures, peer, size_of(server, theirs.name), count, total)}\n\n{about}"


def _options() -> Namespace:
    parser = ArgumentParser(
        f"python -m {archive.__name__}", description=archive.__doc__, formatter_class=RawDescriptionHelpFormatter
    )
    for flag, default, text in (
        ("--rows", 50_000, "rows in Argo's table, for the import, the disk and the side-by-side queries"),
        ("--grown", 1_000_000, "runs in Refloat's large list"),
        ("--repeats", 20, "requests behind each of Refloat's figures"),
        ("--argo-repeats", 9, "requests behind each of Argo's"),
    ):
        parser.add_argument(flag, type=int, default=default, metavar="N", help=f"{text} (default: {default})")
    options = parser.parse_args()
    if not _FEWEST_ROWS <= options.rows <= options.grown or min(options.repeats, options.argo_repeats) < 1:
        parser.error(f"the sizes must be {_FEWEST_ROWS} <= --rows <= --grown, and the repeats at least 1")
    return options


if __name__ == "__main__":
    try:
        main()
    except (BenchmarkError, TimeoutError, pytest.skip.Exception) as error:  # the last for a missing program
        sys.exit(str(error))
