"""What the cluster did, from watches of the trial's own. Refloat has no part in it."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import urllib3

from reconciler.argo import Json
from tests.support.kinds import KINDS
from tests.support.kubelet import annotation, label
from tests.support.plane import ControlPlane

LIVE = ("Pending", "Running")


@dataclass
class PodRecord:
    pod: Json  # as it was last seen
    created_at: float
    is_gone: bool = False
    ended_at: float | None = None

    @property
    def name(self) -> str:
        return self.pod["metadata"]["name"]

    @property
    def node_id(self) -> str:
        return annotation(self.pod, "node-id")

    @property
    def is_alive(self) -> bool:
        return not self.is_gone and self.pod["status"]["phase"] in LIVE

    @property
    def is_running(self) -> bool:
        return self.is_alive and self.pod["status"]["phase"] == "Running"

    @property
    def exit_codes(self) -> dict[str, int | None]:
        statuses = self.pod["status"].get("containerStatuses", [])
        return {each["name"]: each["state"].get("terminated", {}).get("exitCode") for each in statuses}


@dataclass
class RunRecord:
    namespace: str
    name: str
    fault: str = ""  # the one that hit it
    move: str = ""  # the action of Refloat's that was played on it instead
    moved_node: str = ""
    was_killed: bool = False
    workflow: Json = field(default_factory=dict)
    pods: dict[str, PodRecord] = field(default_factory=dict)  # by UID, the oldest first
    ended_at: dict[str, float] = field(default_factory=dict)  # when each node was first seen to have ended
    phases: list[tuple[float, str]] = field(default_factory=list)
    changed_at: float = field(default_factory=time.time)
    sound_at: float | None = None
    queued_after_stop: float = 0.0  # seconds for which it had been told to end, and still waited for a lock

    @property
    def nodes(self) -> dict[str, Json]:
        return self.workflow.get("status", {}).get("nodes", {})

    @property
    def is_completed(self) -> bool:
        return bool(self.workflow) and label(self.workflow, "completed") == "true"

    @property
    def is_sound(self) -> bool:
        has_open_node = any(node["phase"] in LIVE for node in self.nodes.values())
        is_running = any(pod.is_running for pod in list(self.pods.values()))
        return (
            self.is_completed and bool(self.workflow["status"].get("finishedAt")) and not (has_open_node or is_running)
        )

    @property
    def _is_queued(self) -> bool:
        parts = (self.workflow.get("status", {}), *self.nodes.values())
        return any(part.get("phase") == "Pending" and "Lock status" in part.get("message", "") for part in parts)

    def take_workflow(self, workflow: Json, now: float) -> None:
        if self.workflow.get("spec", {}).get("shutdown") and self._is_queued:
            self.queued_after_stop += now - self.phases[-1][0]
        is_news = workflow.get("status") != self.workflow.get("status")
        self.workflow = workflow
        self.ended_at = {
            key: self.ended_at.get(key, now) for key, node in self.nodes.items() if node["phase"] not in LIVE
        }
        self.phases.append((now, workflow.get("status", {}).get("phase", "")))
        self._note_change(now, is_news)

    def take_pod(self, pod: Json, is_gone: bool, now: float) -> None:
        record = self.pods.setdefault(pod["metadata"]["uid"], PodRecord(pod, now))
        record.pod, record.is_gone = pod, is_gone
        record.ended_at = record.ended_at or (None if record.is_alive else now)
        self._note_change(now, is_news=True)

    def _note_change(self, now: float, is_news: bool) -> None:
        self.changed_at = now if is_news else self.changed_at
        self.sound_at = (self.sound_at or now) if self.is_sound else None


class Recorder:
    def __init__(self, plane: ControlPlane, on_pod: Callable[[RunRecord, PodRecord], None]) -> None:
        self.runs: dict[str, RunRecord] = {}
        self._plane, self._on_pod = plane, on_pod
        for kind in ("Workflow", "Pod"):
            threading.Thread(target=self._follow, args=(kind,), daemon=True).start()

    def _follow(self, kind: str) -> None:
        version = self._plane.request("GET", KINDS[kind].path())["metadata"]["resourceVersion"]
        with suppress(urllib3.exceptions.HTTPError):  # the server goes when the trial ends
            while True:
                for event in self._plane.watch(KINDS[kind].path(), version):
                    version = event["object"]["metadata"]["resourceVersion"]
                    self._take(kind, event)

    def _take(self, kind: str, event: Json) -> None:
        item = event["object"]
        del item["metadata"]["managedFields"]
        if kind == "Workflow":
            self.runs[item["metadata"]["name"]].take_workflow(item, time.time())
        else:
            run = self.runs[label(item, "workflow")]
            run.take_pod(item, event["type"] == "DELETED", time.time())
            self._on_pod(run, run.pods[item["metadata"]["uid"]])
