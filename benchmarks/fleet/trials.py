"""The measurements on one fleet. Each adds to `figures`, in seconds, megabytes or counts."""

import json
import os
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from statistics import mean, median
from typing import Any

import urllib3
from playwright.sync_api import Browser

from benchmarks.console.data import NAMESPACE
from benchmarks.console.sides import argo_server
from benchmarks.errors import BenchmarkError
from benchmarks.fleet.data import Fleet
from benchmarks.fleet.processes import cpu_seconds, megabytes, p95, run_once
from benchmarks.fleet.tabs import Tabs
from benchmarks.running import progress
from reconciler.cluster import WATCHED
from reconciler.cluster.client.kube import PAGE_SIZE
from reconciler.cluster.reading import SELECTORS
from tests.support import until
from tests.support.commands import EXECUTABLE
from tests.support.kinds import KINDS
from tests.support.kube import Kube
from tests.support.programs import Child, free_port

CHANGES_A_SECOND, TABS = 200, 200
PAGES = {"triage": "/", "list page": "/workflows/", "list API": "/api/v1/workflows"}
_FIELDS = "uid name namespace creationTimestamp labels annotations", "phase message finishedAt startedAt progress"
_ARGOS_LIST = f"/api/v1/workflows/{NAMESPACE}?listOptions.limit=50&fields=metadata," + ",".join(
    f"items.{part}.{name}"
    for part, names in zip(("metadata", "status"), _FIELDS, strict=True)
    for name in names.split()
)
_PATIENCE_SECONDS = 600
_READING_EVERYTHING = (
    "from console import cli; from reconciler.cluster import changed; changed.FEWEST_AT_REST = 10**9; cli.start()"
)
_UNTIL_SHOWN = """marker => { window.shown = new Promise((done, fail) => {
  setTimeout(() => fail("the change did not show"), 30000);
  new MutationObserver((_, observer) => {
    if (!document.body.textContent.includes(marker)) return;
    observer.disconnect();
    requestAnimationFrame(() => done(Date.now()));
  }).observe(document.body, { childList: true, subtree: true });
}); }"""


class Trials:
    def __init__(self, fleet: Fleet) -> None:
        self.figures: dict[str, float] = {}
        self._fleet, self._plane, self._kube = fleet, fleet.plane, Kube(fleet.plane, NAMESPACE)
        rights = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]
        self._env = {name: value for name, value in os.environ.items() if not name.startswith(("REFLOAT_", "DJANGO_"))}
        self._env["KUBECONFIG"] = str(self._kube.kubeconfig_for(rights, cluster_wide=True))
        self._env["REFLOAT_HOME"] = str(self._plane.folder / "refloat")
        self._http, self._cookie = urllib3.PoolManager(ca_certs=self._plane.ca, retries=False, timeout=120), ""
        self._url = f"http://127.0.0.1:{free_port()}"

    def diagnose(self, repeats: int, with_kubectl: bool) -> None:
        for kind in WATCHED:  # until the server has filled its caches
            path = f"{KINDS[kind].path()}?resourceVersion=0&labelSelector=none"
            until(partial(self._plane._serves, path), "the API server's cache", _PATIENCE_SECONDS)
        pairs = [
            (self._transfer(), run_once([EXECUTABLE, "diagnose", "-o", "json"], self._env, 1)) for _ in range(repeats)
        ]
        self.figures["transfer"] = median(bare for bare, _ in pairs)
        self.figures["diagnose"], self.figures["diagnose memory"] = map(
            median, zip(*(ours for _, ours in pairs), strict=True)
        )
        if with_kubectl:
            kinds = ",".join(kind.plural for kind in WATCHED)
            self.figures["kubectl"] = run_once(["kubectl", "get", kinds, "-A", "-o", "json"], self._env)[0]

    def cron(self, repeats: int) -> None:
        """On the mirror that `serving` has left."""

        def one_pass(*command: object) -> tuple[float, Any]:
            began = time.monotonic()
            done = subprocess.run([*map(str, command), "reconcile", "-o", "json"], env=self._env, capture_output=True)
            if done.returncode != 1:
                raise BenchmarkError(f"`reconcile` exited with {done.returncode}: {done.stderr[-500:]!r}")
            return time.monotonic() - began, json.loads(done.stdout)

        self.figures["whole pass"], whole = one_pass(sys.executable, "-c", _READING_EVERYTHING)
        passes = [one_pass(EXECUTABLE) for _ in range(repeats)]
        if any(found != whole for _, found in passes):
            raise BenchmarkError("`reconcile` found something else when it read everything.")
        self.figures["pass"] = median(seconds for seconds, _ in passes)

    @contextmanager
    def serving(self) -> Iterator[None]:
        """From an empty data folder, and then once more from the stored mirror."""
        with self._refloat() as began:
            self._await_the_mirror()
            self.figures["first mirror"] = time.monotonic() - began
        with self._refloat() as began:
            until(lambda: "workflows are stuck" in self._get("/"), "the triage page", _PATIENCE_SECONDS)
            self.figures["restart"] = time.monotonic() - began
            self._await_the_mirror(since=time.time())
            self.figures["caught up"] = time.monotonic() - began
            self._note_memory()
            yield

    def pages(self) -> None:
        with argo_server(self._kube) as argo:
            began, oldest = time.monotonic(), self._fleet.running[-1]["metadata"]["name"]
            named = f"{argo.url}{_ARGOS_LIST}&listOptions.fieldSelector=metadata.name={oldest}"
            until(lambda: time.sleep(0.5) or oldest in self._get(named), "Argo Server's cache", _PATIENCE_SECONDS)
            self.figures["Argo's start"] = time.monotonic() - began
            self.figures["Argo's list"] = p95(self._times(argo.url + _ARGOS_LIST, 20))
            self.figures |= {name: p95(self._times(path, 200)) for name, path in PAGES.items()}
            self.figures["Argo's memory"] = megabytes(argo.child.pid)
            self.figures["Argo's peak"] = megabytes(argo.child.pid, "VmHWM")
        self._note_memory()

    def keeping_up(self, seconds: int) -> None:
        running, lot, lags = self._fleet.running, CHANGES_A_SECOND // 10, list[float]()

        def time_the_lag(uid: str, marker: str, began: float) -> None:
            while marker not in self._get(f"/api/v1/workflows?q={uid}") and time.monotonic() - began < 30:
                time.sleep(0.03)
            lags.append(time.monotonic() - began)

        timers, began, cpu = [], time.monotonic(), cpu_seconds(self._child.pid)
        for tick in range(seconds * 10):
            time.sleep(max(0, began + tick / 10 - time.monotonic()))
            chosen = [running[(tick * lot + each) % len(running)] for each in range(lot)]
            self._fleet.change(chosen, message=(marker := f"lot {tick}."))
            if tick % 10 == 9:
                timers.append(
                    threading.Thread(
                        target=time_the_lag, args=(chosen[-1]["metadata"]["uid"], marker, time.monotonic())
                    )
                )
                timers[-1].start()
        self.figures["changes a second"] = seconds * CHANGES_A_SECOND / (time.monotonic() - began + 0.1)
        self.figures["busy CPU"] = (cpu_seconds(self._child.pid) - cpu) / (time.monotonic() - began)
        for timer in timers:
            timer.join()
        self.figures["lag"] = max(lags)

    def tabs(self, browser: Browser, changes: int) -> None:
        runs, listed = self._fleet.running[:10], "/workflows/?phase=Running"
        of_runs = ["/workflows/{namespace}/{name}/{uid}/".format(**each["metadata"]) for each in runs]
        timed = [listed] * (TABS * 2 // 5 - 1) + of_runs * (TABS * 2 // 50)
        pages, delays, drawn = timed + ["/"] * (TABS - 1 - len(timed)), list[float](), list[float]()
        with ExitStack() as stack:
            page = stack.enter_context(browser.new_context()).new_page()
            name, value = self._cookie.split("=")
            page.context.add_cookies([{"name": name, "value": value, "url": self._url}])
            page.goto(self._url + listed)
            tabs = stack.enter_context(closing(Tabs(self._url, self._cookie, pages, self._get)))
            for number in range(changes):
                time.sleep(1 + number % 7 / 10)
                tabs.expect(marker := f"10/{1000 + number}")
                page.evaluate(_UNTIL_SHOWN, marker)
                began = time.time()
                self._fleet.change(runs, progress=marker)
                drawn.append(page.evaluate("window.shown") / 1000 - began)
                until(lambda: len(tabs.seen_at) >= len(timed), "every tab to be told")
                delays += [at - began for at in tabs.seen_at]
        self.figures["to the tabs"], self.figures["to the screen"] = p95(delays), p95(drawn)

    def idle(self, seconds: int) -> None:
        time.sleep(40)
        cpu, earlier = cpu_seconds(self._child.pid), len(self._plane.audited())
        time.sleep(seconds)
        self.figures["idle CPU"] = (cpu_seconds(self._child.pid) - cpu) / seconds
        verbs = Counter(each["verb"] for each in self._plane.audited()[earlier:])
        self.figures["idle watches"], self.figures["idle requests"] = verbs.pop("watch", 0), verbs.total()

    def churn(self, minutes: float, runs_a_second: int) -> None:
        began, readings, turns = time.monotonic(), list[float](), 0
        while time.monotonic() - began < minutes * 60:
            self._fleet.turn_over(runs_a_second)
            time.sleep(max(0, began + (turns := turns + 1) - time.monotonic()))
            if time.monotonic() - began > 10 * len(readings):
                readings.append(megabytes(self._child.pid))
                if len(readings) % 12 == 1:
                    progress(f"{readings[-1]:.0f} MB after {turns * runs_a_second:,} runs")
        tenth = max(1, len(readings) // 10)
        self.figures["churned"] = turns * runs_a_second
        self.figures["churn early"], self.figures["churn late"] = (
            mean(readings[tenth : 2 * tenth]),
            mean(readings[-tenth:]),
        )

    def _note_memory(self) -> None:
        self.figures["memory"], self.figures["peak"] = (megabytes(self._child.pid, each) for each in ("VmRSS", "VmHWM"))

    def _transfer(self) -> float:
        began, headers = time.monotonic(), {"Authorization": f"Bearer {self._plane.token}"}
        for kind in WATCHED:
            query: dict[str, Any] = {"limit": PAGE_SIZE, "labelSelector": SELECTORS.get(kind, ""), "continue": ""}
            while True:
                reply = self._http.request("GET", self._plane.url + KINDS[kind].path(), fields=query, headers=headers)
                if reply.status != 200:
                    time.sleep(1)
                elif found := re.search(rb'"continue":"([^"]+)"', reply.data[:1000] + reply.data[-1000:]):
                    query["continue"] = found[1].decode()
                else:
                    break
        return time.monotonic() - began

    @contextmanager
    def _refloat(self) -> Iterator[float]:
        began, port = time.monotonic(), self._url.rpartition(":")[2]
        self._child = Child(EXECUTABLE, ["serve", f"--port={port}"], self._plane.folder / "refloat.log", self._env)
        try:
            if not self._cookie:
                link = until(lambda: re.search(r"Sign in:\s+(\S+)\n", self._child.output()), "a sign-in link", 60)[1]
                cookies = self._http.request("GET", link).headers.getlist("Set-Cookie")
                self._cookie = next(each for each in cookies if re.match(r"refloat-[0-9a-f]", each)).partition(";")[0]
            yield began
        finally:
            os.kill(self._child.pid, 15)  # in order, so that it gives up its lease
            until(lambda: _has_ended(self._child), "Refloat to end", 60)
            self._child.stop()

    def _await_the_mirror(self, since: float = 0) -> None:
        """Until it is ready, and has stored what was changed after it began."""
        self._fleet.change(self._fleet.running[:1], message=(marker := f"since {since}"))
        uid = self._fleet.running[0]["metadata"]["uid"]
        until(
            lambda: time.sleep(0.4) or marker in self._get(f"/api/v1/workflows?q={uid}"),
            "the change",
            _PATIENCE_SECONDS,
        )
        until(lambda: time.sleep(0.4) or self._get("/readyz"), "the whole mirror", _PATIENCE_SECONDS)
        cpu = 0.0
        while -cpu + (cpu := cpu_seconds(self._child.pid)) > 0.3:  # after a restart it is ready before it is through
            time.sleep(1)

    def _get(self, path: str) -> str:
        """Nothing unless it answers 200."""
        self._child.check()
        with suppress(urllib3.exceptions.HTTPError):
            reply = self._http.request(
                "GET", path if "://" in path else self._url + path, headers={"Cookie": self._cookie}
            )
            return reply.data.decode() if reply.status == 200 else ""
        return ""

    def _times(self, path: str, count: int) -> list[float]:
        times = []
        for _ in range(count + 3):
            began = time.monotonic()
            assert len(self._get(path)) > 5000, path
            times.append(time.monotonic() - began)
        return times[3:]


def _has_ended(child: Child) -> bool:
    with suppress(RuntimeError):
        return bool(child.check())
    return True
