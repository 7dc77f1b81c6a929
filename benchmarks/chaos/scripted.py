"""A scheduler, a kubelet and Argo's executor in one, for pods whose scripts it reads. No container runs.

Each behaviour is what the real ones were seen to do in tests/node.
"""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from benchmarks.chaos.moves import TYPO
from benchmarks.chaos.record import LIVE, PodRecord, RunRecord
from reconciler.argo import Json
from tests.support.kinds import KINDS
from tests.support.kube import Kube
from tests.support.kubelet import Kubelet, declared_parameters, label
from tests.support.plane import ApiError, ControlPlane

NODE = "worker-1"
_TICK = 0.15
_KILLED, _STOPPED, _NOT_STARTED = 137, 143, 64
_SCRIPT = re.compile(r"sleep (\d+)(?:; exit (?:(\d+)|\$\(\((\d+) == 0\)\)))?")


class ScriptedNode:
    def __init__(self, plane: ControlPlane) -> None:
        self.plane = plane
        self.is_up = threading.Event()
        self.is_up.set()
        self.doomed: set[str] = set()  # runs whose next pod gets a node that is then lost
        self._pods: dict[str, _ScriptedPod] = {}
        self._kubes: dict[str, Kube] = {}
        self.add_node(NODE)

    def on_pod(self, run: RunRecord, record: PodRecord) -> None:
        uid = record.pod["metadata"]["uid"]
        if uid not in self._pods:
            kube = self._kubes.get(run.namespace) or self._kubes.setdefault(
                run.namespace, Kube(self.plane, run.namespace)
            )
            self._pods[uid] = _ScriptedPod(self, kube, run, record)
            threading.Thread(target=self._pods[uid].live, daemon=True).start()

    @contextmanager
    def kubelet_stopped(self) -> Iterator[None]:
        self.is_up.clear()
        yield
        self.is_up.set()

    def signal(self, pod: Json, container: str, _: str) -> None:
        self._pods[pod["metadata"]["uid"]].end(container, _KILLED)

    def evict_for_pressure(self, pod: Json, keeps_statuses: bool) -> None:
        self._pods[pod["metadata"]["uid"]].evict(keeps_statuses)

    def add_node(self, name: str, ready: str = "True") -> None:
        status = {"conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": _now()}]}
        with suppress(ApiError):
            self.plane.request("POST", KINDS["Node"].path(), {"metadata": {"name": name}})
        self.plane.request("PATCH", KINDS["Node"].path(None, name, "status"), {"status": status})


class _ScriptedPod:
    def __init__(self, node: ScriptedNode, kube: Kube, run: RunRecord, record: PodRecord) -> None:
        self._node, self._kube, self._run, self._record = node, kube, run, record
        spec = record.pod["spec"]
        self._scripts = {each["name"]: each["command"][-1] for each in spec["containers"] if each["name"] != "wait"}
        self._main = [name for name in self._scripts if name != "proxy"]
        self._ends: dict[str, tuple[int, str]] = {}  # the exit code and its time
        self._began: dict[str, float] = {}
        self._started_at = _now()
        self._eviction: Json = {}
        self._written: Json = {}
        self._deleted_at: float | None = None

    def end(self, container: str, code: int) -> None:
        self._ends.setdefault(container, (code, _now()))

    def evict(self, keeps_statuses: bool) -> None:
        self._eviction = {"reason": "Evicted", "message": "The node was low on resource: memory."}
        self._eviction |= {} if keeps_statuses else {"containerStatuses": None, "initContainerStatuses": None}
        for name in ("wait", *self._scripts):
            self.end(name, _KILLED)

    def live(self) -> None:
        # The pod, or its workflow, can be deleted between any two writes.
        with suppress(ApiError):
            if self._start():
                while not self._record.is_gone and self._step():
                    time.sleep(_TICK)
                    self._node.is_up.wait()

    def _start(self) -> bool:
        is_doomed = self._run.name in self._node.doomed
        self._node.doomed.discard(self._run.name)
        host = f"lost-{self._run.name}" if is_doomed else NODE
        self._node.is_up.wait()
        if is_doomed:
            self._node.add_node(host)
        binding = {"metadata": {"name": self._record.name}, "target": {"name": host}}
        self._kube.plane.request("POST", KINDS["Pod"].path(self._kube.namespace, self._record.name, "binding"), binding)
        time.sleep(0.3)
        if any(container["image"] == TYPO for container in self._record.pod["spec"]["containers"]):
            return self._fail_to_pull()
        with suppress(ApiError):
            Kubelet(self._kube).report(self._record.pod, completed=False)
        self._write()
        if is_doomed:
            time.sleep(1)
            self._node.add_node(host, ready="Unknown")
            self._patch({"conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": _now()}]})
        return not is_doomed

    def _fail_to_pull(self) -> bool:
        [main] = [container for container in self._record.pod["spec"]["containers"] if container["name"] == "main"]
        waiting = {"state": {"waiting": {"reason": "ImagePullBackOff", "message": "Back-off"}}, "ready": False}
        self._patch({"phase": "Pending", "containerStatuses": [self._status(main, None) | waiting]})
        while not self._record.is_gone:
            self._await_deletion()
        return False

    def _step(self) -> bool:
        """False once the pod has ended."""
        self._work()
        is_deleted = "deletionTimestamp" in self._record.pod["metadata"]
        node = self._run.nodes.get(self._record.node_id, {})
        has_failed = any(self._ends.get(name, (0,))[0] for name in self._main)
        is_done = has_failed or all(name in self._ends for name in self._main)
        is_dismissed = node.get("phase", "Running") not in LIVE and label(self._record.pod, "completed") != "true"
        # Argo signals a pod only after it has seen its main containers end.
        if (
            is_deleted
            or is_dismissed
            or (is_done and any(self._record.exit_codes.get(name) is not None for name in self._main))
        ):
            self._signal(is_deleted)
        if "wait" not in self._ends and (is_done or is_deleted or is_dismissed):
            outputs = declared_parameters(self._record.pod) if is_done else None
            # Argo deletes task results as a run ends, and the executor then tries again.
            with suppress(ApiError):
                Kubelet(self._kube).report(self._record.pod, completed=True, outputs=outputs)
                self.end("wait", 0)
        self._write()
        if self._written["phase"] == "Running":
            return True
        self._await_deletion()
        return False

    def _work(self) -> None:
        earlier = 0
        for name in self._main:
            if name not in self._ends:
                seconds, code, attempt = _SCRIPT.search(self._scripts[name]).groups()
                if earlier:
                    self.end(name, _NOT_STARTED)
                elif time.time() - self._began.setdefault(name, time.time()) >= int(seconds):
                    self.end(name, int(code or attempt == "0"))
                return
            earlier = self._ends[name][0]

    def _signal(self, is_deleted: bool) -> None:
        if is_deleted and self._deleted_at is None:
            self._deleted_at = time.time()
        grace = self._record.pod["metadata"].get("deletionGracePeriodSeconds", 0)
        for name, script in self._scripts.items():
            if "trap" not in script:
                self.end(name, _STOPPED)
            elif self._deleted_at and time.time() - self._deleted_at >= grace:
                self.end(name, _KILLED)

    def _await_deletion(self) -> None:
        """The server itself removes a pod that is deleted after it has ended."""
        time.sleep(2 * _TICK)
        if "deletionTimestamp" in self._record.pod["metadata"] and not self._record.is_gone:
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": self._record.pod["metadata"]["uid"]}}
            self._kube.plane.request("DELETE", KINDS["Pod"].path(self._kube.namespace, self._record.name), options)

    def _write(self) -> None:
        spec, ends = self._record.pod["spec"], dict(self._ends)
        has_ended = len(ends) == len(spec["containers"])
        status = {
            "phase": "Running"
            if not has_ended
            else "Failed"
            if any(code for code, _ in ends.values())
            else "Succeeded",
            "startTime": self._started_at,
            "podIP": "192.0.2.1",
            "initContainerStatuses": [
                self._status(each, (0, self._started_at)) for each in spec.get("initContainers", ())
            ],
            "containerStatuses": [self._status(each, ends.get(each["name"])) for each in spec["containers"]],
        } | (self._eviction if has_ended else {})
        if status != self._written:
            self._written = status
            ready = {"type": "Ready", "status": str(not ends), "lastTransitionTime": _now()}
            self._patch(status | {"conditions": [ready]})

    def _patch(self, status: Json) -> None:
        identity = {"uid": self._record.pod["metadata"]["uid"]}  # Argo may have made another pod of this name
        self._kube.patch("Pod", self._record.name, {"metadata": identity, "status": status}, "status")

    def _status(self, container: Json, end: tuple[int, str] | None) -> Json:
        state: Json = {"running": {"startedAt": self._started_at}}
        if end:
            reason = "Error" if end[0] else "Completed"
            state = {
                "terminated": {
                    "exitCode": end[0],
                    "reason": reason,
                    "startedAt": self._started_at,
                    "finishedAt": end[1],
                }
            }
        identity = {"name": container["name"], "image": container["image"], "imageID": ""}
        return identity | {"state": state, "ready": not end, "restartCount": 0}


def _now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
