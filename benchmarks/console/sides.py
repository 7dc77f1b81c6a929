"""The two servers: how each starts, when it is ready, and where its pages show things."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.cookies import SimpleCookie
from typing import Any

import urllib3

from benchmarks.console.data import NAMESPACE, FanOut
from tests.support import until
from tests.support.commands import EXECUTABLE
from tests.support.kube import Kube
from tests.support.programs import Child, free_port

_PATIENCE_SECONDS = 180


@dataclass
class Side:
    child: Child
    url: str
    cookies: dict[str, str] = field(default_factory=dict)

    name = list_path = row = box = opener = ""
    preferences = ""  # a script that runs before each page
    preferred = "body"  # matches once the preferences have taken effect on a graph

    def run_path(self, run: FanOut) -> str:
        raise NotImplementedError

    def has_seen(self, run: FanOut) -> bool:
        raise NotImplementedError

    def wait_for(self, run: FanOut) -> None:
        until(lambda: self.has_seen(run), f"{self.name} to see the last change to {run.name}", _PATIENCE_SECONDS)

    def _get(self, path: str, query: dict[str, str]) -> Any:
        """The JSON, or nothing while the server is starting."""
        self.child.check()
        headers = {"Cookie": "; ".join(f"{name}={value}" for name, value in self.cookies.items())}
        try:
            reply = urllib3.request("GET", self.url + path, fields=query, headers=headers, retries=False, timeout=60)
        except urllib3.exceptions.HTTPError:
            return {}
        return reply.json() if reply.status == 200 else {}


class Refloat(Side):
    name, list_path = "Refloat", "/workflows/"
    # The graph is hidden until its script has placed it.
    row, box, opener = "tbody tr", "#viewport[transform] .box", "#scene .box[data-fold=shut] .fold"

    def run_path(self, run: FanOut) -> str:
        return f"/workflows/{NAMESPACE}/{run.name}/{run.uid}/"

    def has_seen(self, run: FanOut) -> bool:
        # The list, since asking for the run itself would warm the cache of parsed runs.
        rows = self._get("/api/v1/workflows", {"q": run.name}).get("items", [])
        return any(row["uid"] == run.uid and row["steps_done"] == run.steps_done for row in rows)

    def count_runs(self, most: int) -> int:
        time.sleep(2)  # counting competes with the mirror that it waits for
        count, cursor = 0, ""
        for _ in range(most // 500 + 1):
            page = self._get("/api/v1/workflows", {"where": "live", "limit": "500", "cursor": cursor})
            count += len(page.get("items", []))
            if not (cursor := page.get("next_cursor")):
                break
        return count


class Argo(Side):
    name, list_path = "Argo's UI", f"/workflows/{NAMESPACE}?limit=50"
    row, box, opener = ".workflows-list__row-container", ".graph g.node", "a[title='Expand all nodes']"
    preferences = "if (location.host) localStorage.setItem('graph/workflow-dag/fast', 'true')"
    preferred = "a.active[title^='Use faster']"

    def run_path(self, run: FanOut) -> str:
        return f"/workflows/{NAMESPACE}/{run.name}"

    def has_seen(self, run: FanOut) -> bool:
        # The list comes from a cache, and answers 200 while that is still empty.
        query = {"listOptions.fieldSelector": f"metadata.name={run.name}", "fields": "items.status.progress"}
        rows = self._get(f"/api/v1/workflows/{NAMESPACE}", query).get("items") or []
        return any(row["status"]["progress"].startswith(f"{run.steps_done}/") for row in rows)


@contextmanager
def refloat_server(kube: Kube, runs: int, settings: dict[str, str] | None = None) -> Iterator[Refloat]:
    """Signed in, and with all `runs` live workflows in its mirror."""
    folder, port = kube.plane.folder, free_port()
    env = {name: value for name, value in os.environ.items() if not name.startswith(("REFLOAT_", "DJANGO_"))}
    env |= {"KUBECONFIG": str(kube.kubeconfig), "REFLOAT_HOME": str(folder / "refloat")} | (settings or {})
    # With no controller every running workflow would turn stuck, and its page change, part of the way through.
    child = Child(EXECUTABLE, ["serve", f"--port={port}", "--grace=24h"], folder / f"refloat-{port}.log", env)
    try:
        link = until(lambda: child.check() or re.search(r"Sign in:\s+(\S+)\n", child.output()), "a sign-in link", 60)
        reply = urllib3.request("GET", link[1], redirect=False, timeout=60)
        cookies = [SimpleCookie(header) for header in reply.headers.getlist("Set-Cookie")]
        signed_in = {name: each.value for cookie in cookies for name, each in cookie.items() if each.value}
        side = Refloat(child, f"http://127.0.0.1:{port}", signed_in)
        until(lambda: side.count_runs(runs) == runs, f"Refloat to list {runs:,} workflows", _PATIENCE_SECONDS)
        yield side
    finally:
        child.stop()


@contextmanager
def argo_server(kube: Kube, **settings: object) -> Iterator[Argo]:
    """Listens on every interface, with no login: call this only after `isolate`."""
    data = {name: json.dumps(value) for name, value in settings.items()}  # it must exist, even if empty
    kube.create({"kind": "ConfigMap", "metadata": {"name": "workflow-controller-configmap"}, "data": data})
    port = free_port()
    flags = [f"--kubeconfig={kube.kubeconfig}", f"--namespace={NAMESPACE}", f"--port={port}"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("ARGO_")}
    env |= dict.fromkeys(("FIRST_TIME_USER_MODAL", "FEEDBACK_MODAL", "NEW_VERSION_MODAL"), "false")
    arguments = ["server", *flags, "--auth-mode=server", "--secure=false"]
    child = Child("argo", arguments, kube.plane.folder / "argo.log", env)
    try:
        yield Argo(child, f"http://127.0.0.1:{port}")
    finally:
        child.stop()
