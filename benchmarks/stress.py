"""The console while a cluster is at its worst: `python -m benchmarks.stress`.

One `refloat serve` on SQLite reads a real API server. It holds 5,000 runs that wait for one mutex, 2,000 whose image
cannot be pulled, 1,000 suspended CronWorkflows, and a DAG of 300 tasks that each depend on all earlier ones.

Idle is measured once the server has gone over every run a second time. Terminating the stuck runs is then previewed
through the API. Last, a stuck run of 20,000 unreported nodes is added and changed every 2 s, while another run is
changed 20 times. Each time is also given in units of the list page on the same server. The DAG, Fleet and the bulk
previews are timed once; a preview and a dump are medians of 5.
"""

import itertools
import json
import secrets
import signal
import statistics
import sys
import threading
import time
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import urllib3

from benchmarks.archive.queries import get, time_request
from benchmarks.console.data import NAMESPACE
from benchmarks.console.report import hardware
from benchmarks.console.sides import Side, refloat_server
from benchmarks.errors import BenchmarkError
from benchmarks.fleet.processes import cpu_seconds
from benchmarks.running import leave, progress, require_programs
from reconciler.argo import Json
from reconciler.argo.objects.packing import pack
from tests.support import until
from tests.support.fleets import add_run
from tests.support.kube import Kube
from tests.support.plane import ControlPlane
from tests.support.runs import add_cron, add_running, backdate
from tests.support.shapes import dag, fan_out

_WAITING, _STUCK, _CRONS, _TASKS, _NODES = 5000, 2000, 1000, 300, 20_000
_SETTLING_SECONDS, _IDLE_SECONDS = 70, 60
_LAGS = 20
_REPEATS = 5

Figure = tuple[str, float, float]  # what, its seconds, and its target or 0


def main() -> None:
    ArgumentParser(description=__doc__, formatter_class=RawDescriptionHelpFormatter).parse_args()
    require_programs("etcd", "kube-apiserver")
    signal.signal(signal.SIGTERM, leave)
    with ControlPlane() as plane:
        plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
        _fill(kube := Kube(plane, NAMESPACE))
        progress("Starting Refloat")
        with refloat_server(kube, _WAITING + _STUCK + 2) as refloat:
            unit = _median(refloat, "/workflows/")
            figures = [*_tangle(refloat, kube), *_queue(refloat, kube)]
            idle = _idle(refloat)
            figures += _bulk(refloat, kube)
            figures.append(_lag(refloat, kube))
    print(f"| | Time | List pages, of {1000 * unit:.0f} ms | Target |\n|---|---|---|---|")
    for what, seconds, target in figures:
        verdict = f"under {target} s: {_verdict(seconds, target)}" if target else ""
        print(f"| {what} | {seconds:.2f} s | {seconds / unit:.1f} | {verdict} |")
    print(f"| Idle | {idle:.1%} of a core | | under 2%: {_verdict(idle, 0.02)} |\n\n{hardware()}")


def _fill(kube: Kube) -> None:
    progress("Filling the cluster")
    add_running(kube, "holder", 1)
    holding = [{"mutex": f"{NAMESPACE}/Mutex/door", "holder": f"{NAMESPACE}/holder"}]
    kube.patch("Workflow", "holder", {"status": {"synchronization": {"mutex": {"holding": holding}}}})
    tasks = [f"task-{number}" for number in range(_TASKS)]
    kube.create(_packed(dag("tangle", {task: tasks[index + 1 :] for index, task in enumerate(tasks)})))
    backing_off = {"reason": "ImagePullBackOff", "message": "Back-off"}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: add_run(kube, f"waiting-{n}", waits_for="door", behind="holder"), range(_WAITING)))
        list(pool.map(lambda n: add_running(kube, f"stuck-{n}", 3000, backing_off), range(_STUCK)))
        list(pool.map(lambda n: add_cron(kube, f"cron-{n}", suspend=True), range(_CRONS)))


def _tangle(refloat: Side, kube: Kube) -> list[Figure]:
    others = list[float]()
    with _meanwhile(lambda: others.append(_once(refloat, "/help/")), pause=0.02):
        page = _once(refloat, _page_of(kube, "tangle"))
    return [("The page of the tangled DAG", page, 2), ("Another client meanwhile, at worst", max(others), 0.2)]


def _queue(refloat: Side, kube: Kube) -> list[Figure]:
    progress("Timing a queued run")
    page = _page_of(kube, "waiting-77")
    return [
        ("The preview of Stop, for a run that waits", _median(refloat, f"{page}actions/stop/"), 0.5),
        ("Its dump", _median(refloat, f"{page}dump.json"), 0.5),
        ("Fleet", _once(refloat, "/api/v1/fleet"), 0.5),
    ]


def _bulk(refloat: Side, kube: Kube) -> list[Figure]:
    progress("Timing bulk previews")
    uids = [run["metadata"]["uid"] for run in kube.list("Workflow") if run["metadata"]["name"].startswith("stuck-")]
    token = secrets.token_hex(16)
    cookies = "; ".join(f"{name}={value}" for name, value in (refloat.cookies | {"csrftoken": token}).items())

    def preview(size: int) -> float:
        began = time.perf_counter()
        body, headers = {"name": "terminate", "uids": uids[:size]}, {"Cookie": cookies, "X-CSRFToken": token}
        reply = urllib3.request("POST", f"{refloat.url}/api/v1/batches", json=body, headers=headers, timeout=300)
        if reply.status != 201 or reply.json()["size"] != size:
            raise BenchmarkError(f"The preview of {size:,} runs answered {reply.status}: {reply.data[:300]!r}")
        return time.perf_counter() - began

    return [(f"The bulk preview of {size:,} stuck runs", preview(size), 0) for size in (_STUCK // 10, _STUCK)]


def _idle(refloat: Side) -> float:
    progress("Idling")
    time.sleep(_SETTLING_SECONDS)
    before = cpu_seconds(refloat.child.pid)
    time.sleep(_IDLE_SECONDS)
    return (cpu_seconds(refloat.child.pid) - before) / _IDLE_SECONDS


def _lag(refloat: Side, kube: Kube) -> Figure:
    progress("Timing changes beside a large stuck run")
    large = fan_out("large", _NODES)
    large["status"]["taskResultsCompletionStatus"] = dict.fromkeys(list(large["status"]["nodes"])[1:], False)
    kube.create(_packed(large))
    backdate(kube, "Workflow", "large", days=3)
    turns = itertools.count()

    def change(name: str) -> str:
        kube.patch("Workflow", name, {"status": {"message": (message := f"change {next(turns)}.")}})
        return message

    def lag() -> float:
        time.sleep(0.5)
        message = change("holder")
        began = time.perf_counter()
        until(lambda: message.encode() in get(refloat, "/api/v1/workflows", {"name": "holder"}), "a change", 120)
        return time.perf_counter() - began

    with _meanwhile(lambda: change("large"), pause=2):
        return "Lag of another run beside the large one, at worst", max(lag() for _ in range(_LAGS)), 1


@contextmanager
def _meanwhile(work: Callable[[], object], pause: float) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        work()
        while not done.wait(pause):
            work()

    with ThreadPoolExecutor(1) as pool:
        repeating = pool.submit(repeat)
        try:
            yield
        finally:
            done.set()
        repeating.result()


def _packed(workflow: Json) -> Json:
    workflow["status"]["compressedNodes"] = pack(json.dumps(workflow["status"].pop("nodes")).encode())
    return workflow


def _page_of(kube: Kube, name: str) -> str:
    return f"/workflows/{NAMESPACE}/{name}/{kube.get('Workflow', name)['metadata']['uid']}/"


def _once(refloat: Side, path: str) -> float:
    began = time.perf_counter()
    get(refloat, path, {})
    return time.perf_counter() - began


def _median(refloat: Side, path: str) -> float:
    return statistics.median(time_request(refloat, path, {}, _REPEATS)[0])


def _verdict(figure: float, target: float) -> str:
    return "met" if figure < target else "**missed**"


if __name__ == "__main__":
    try:
        main()
    except (BenchmarkError, TimeoutError) as error:
        sys.exit(str(error))
