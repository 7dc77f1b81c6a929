"""Hitting one run with one fault, at a moment that the seed chooses."""

import random
import subprocess
import threading
import time
from contextlib import suppress
from typing import Any

from benchmarks.chaos.record import PodRecord, RunRecord
from benchmarks.chaos.scripted import ScriptedNode
from tests.support.controller import Controller
from tests.support.kinds import KINDS
from tests.support.plane import ApiError

_ANYWHERE = {"delete": 3, "force-delete": 3, "evict": 3, "kill-wait": 3, "stop": 4, "terminate": 3}
_ANYWHERE |= {"kubelet": 1, "kubelet-and-terminate": 1, "controller": 1}
_ONLY_SCRIPTED = {"pressure": 3, "lost-node": 1}
_PATIENCE = 12  # seconds for the chosen pod to come; a run that is queued for longer is told to end instead
_OUTAGE, _BETWEEN_OUTAGES = 3, 25


class Saboteur:
    def __init__(self, node: Any, controllers: dict[str, Controller]) -> None:
        """`node` is a ScriptedNode or a NodePlane. `controllers` is by namespace."""
        self._node, self._controllers = node, controllers
        self._faults = _ANYWHERE | (_ONLY_SCRIPTED if isinstance(node, ScriptedNode) else {})
        self._outage = threading.Lock()
        self._outage_ended_at = 0.0

    def hit(self, run: RunRecord, chance: random.Random) -> None:
        """Call it just before the run is submitted, on a thread of its own."""
        [fault] = chance.choices(list(self._faults), list(self._faults.values()))
        ending = chance.choice(["stop", "terminate"])
        if fault == "lost-node":
            self._node.doomed.add(run.name)
            run.fault = fault
            return
        if fault in ("stop", "terminate") and chance.random() < 0.5:
            time.sleep(chance.uniform(0.1, 6))  # before its first pod, between two steps, or in an exit handler
            pod = None
        else:
            pod = self._victim(run, chance.choice([1, 1, 2]))
            time.sleep(chance.uniform(0, 0.8))
            fault = fault if pod else ending
        if fault.startswith(("kubelet", "controller")) and not self._may_begin_outage():
            fault = ending
        if not run.is_completed:
            with suppress(ApiError, subprocess.CalledProcessError):  # the pod has just gone
                self._apply(fault, run, pod, chance)
                run.fault = fault

    def _victim(self, run: RunRecord, number: int) -> PodRecord | None:
        deadline = time.time() + _PATIENCE
        while time.time() < deadline and not run.is_completed:
            if found := [pod for pod in list(run.pods.values())[number - 1 :] if pod.is_running]:
                return found[0]
            time.sleep(0.1)
        return None

    def _may_begin_outage(self) -> bool:
        """One hits every run, so they are kept apart."""
        return time.time() - self._outage_ended_at > _BETWEEN_OUTAGES and self._outage.acquire(blocking=False)

    def _apply(self, fault: str, run: RunRecord, pod: Any, chance: random.Random) -> None:
        controller = self._controllers[run.namespace]
        kube = controller.kube
        path = pod and KINDS["Pod"].path(run.namespace, pod.name)
        match fault:
            case "delete" | "force-delete":
                kube.plane.request("DELETE", path, {"gracePeriodSeconds": 0} if fault == "force-delete" else {})
            case "evict":
                eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}}
                kube.plane.request("POST", f"{path}/eviction", eviction)
            case "pressure":
                self._node.evict_for_pressure(pod.pod, keeps_statuses=chance.random() < 0.5)
            case "kill-wait":
                self._node.signal(pod.pod, "wait", "SIGKILL")
            case "stop" | "terminate":
                kube.patch("Workflow", run.name, {"spec": {"shutdown": fault.title()}})
            case _:
                with controller.paused() if fault == "controller" else self._node.kubelet_stopped():
                    if fault == "kubelet-and-terminate":
                        kube.patch("Workflow", run.name, {"spec": {"shutdown": "Terminate"}})
                    time.sleep(_OUTAGE)
                self._outage_ended_at = time.time()
                self._outage.release()
