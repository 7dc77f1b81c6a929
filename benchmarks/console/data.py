"""The workflows that both sides show."""

import base64
import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from string import ascii_lowercase
from typing import Any

import brotli
import zstandard

from benchmarks.errors import BenchmarkError
from tests.support import shapes
from tests.support.kube import Kube

Json = dict[str, Any]

NAMESPACE = "bench"
_FAMILIES = ("backfill", "backup", "build", "etl", "export", "render", "report", "sweep", "train", "transcode")
_PHASES = ("Running",) * 2 + ("Failed",) + ("Succeeded",) * 7
_ARGO_COMPRESSES_OVER = 1024 * 1024
_ETCD_HOLDS = 1536 * 1024 - 16 * 1024  # less room for the rest of the object
_MOST_EXPLICIT_TASKS = 5000  # the spec is never compressed, so more than this must be a loop
_PACKERS = {
    "gzip": partial(gzip.compress, compresslevel=6),
    "zstd": partial(zstandard.compress, level=9),
    "brotli": partial(brotli.compress, quality=6, lgwin=24),
}


def load_small_runs(kube: Kube, count: int) -> None:
    with ThreadPoolExecutor(4) as pool:
        for _ in pool.map(lambda index: kube.create(small_run(index))["kind"], range(count)):
            pass


class FanOut:
    """A running workflow, created at once: one task, many side by side of which half have succeeded, and a join."""

    def __init__(self, kube: Kube, size: int) -> None:
        is_loop = size > _MOST_EXPLICIT_TASKS
        shards = [f"shard({n}:{n})" for n in range(size - 4)] if is_loop else [f"shard-{n}" for n in range(size - 3)]
        self._kube, self.name = kube, _name_for(size, ["split", "shard", "join", *shards])
        self.width, self._running = len(shards), shards[len(shards) // 2 :]
        phases = dict.fromkeys(self._running, "Running") | {"join": "Pending"}
        workflow = (_looped if is_loop else _explicit)(self.name, shards, phases)
        self._nodes: Json = workflow["status"].pop("nodes")
        self.size = len(self._nodes)
        self.steps_done = 1 + self.width - len(self._running)
        self.packing = None
        if len(_encode(workflow)) + len(_encode(self._nodes)) > _ARGO_COMPRESSES_OVER:
            self.packing = next((each for each in _PACKERS if len(self._packed(each)) < _ETCD_HOLDS), None)
            if not self.packing:
                raise BenchmarkError(f"{size:,} nodes do not fit in etcd with gzip, zstd or brotli; ask for fewer.")
        workflow["status"] |= self._status(self._nodes)
        self.uid = kube.create(workflow)["metadata"]["uid"]

    def finish_a_step(self) -> None:
        node_id = shapes.node_id(self.name, self._running.pop(0))
        self._nodes[node_id] |= {"phase": "Succeeded", "finishedAt": _now(), "progress": "1/1"}
        self.steps_done += 1
        self._kube.patch("Workflow", self.name, {"status": self._status({node_id: self._nodes[node_id]})})

    def _status(self, changed: Json) -> Json:
        nodes = {"compressedNodes": self._packed(self.packing)} if self.packing else {"nodes": changed}
        return nodes | {"progress": f"{self.steps_done}/{self.width + 2}"}

    def _packed(self, packing: str) -> str:
        return base64.b64encode(_PACKERS[packing](_encode(self._nodes))).decode()


def _name_for(size: int, tasks: list[str]) -> str:
    """An ID is a 32-bit hash of the names, so among tens of thousands two are often the same."""
    names = (f"fanout-{size}{suffix}" for suffix in ("", *(f"-{letter}" for letter in ascii_lowercase)))
    distinct = (name for name in names if len({shapes.node_id(name, task) for task in tasks}) == len(tasks))
    return next(distinct, f"fanout-{size}")


def small_run(index: int, as_number: int | None = None) -> Json:
    """With `as_number`, it has the phase of that run."""
    family = _FAMILIES[index // len(_PHASES) % len(_FAMILIES)]
    phase = _PHASES[(index if as_number is None else as_number) % len(_PHASES)]
    ending = {"join": phase}
    workflow = _explicit(f"{family}-{index:05}", [f"shard-{n}" for n in range(9)], ending, phase)
    workflow["metadata"]["labels"] |= {"workflows.argoproj.io/workflow-template": family, "team": f"team-{index % 7}"}
    return workflow


def _explicit(name: str, shards: list[str], phases: dict[str, str], phase: str = "Running") -> Json:
    workflow = shapes.dag(name, {"split": shards, **dict.fromkeys(shards, ("join",)), "join": []}, phases, phase)
    return _filled(workflow, [_task("split"), *(_task(each, "split") for each in shards), _task("join", *shards)])


def _looped(name: str, shards: list[str], phases: dict[str, str]) -> Json:
    successors = {"split": ["shard"], "shard": shards, **dict.fromkeys(shards, ("join",)), "join": []}
    workflow = shapes.dag(name, successors, phases | {"shard": "Running"})
    workflow["status"]["nodes"][shapes.node_id(name, "shard")]["type"] = "TaskGroup"
    loop = _task("shard", "split") | {"withSequence": {"count": str(len(shards))}}
    return _filled(workflow, [_task("split"), loop, _task("join", "shard")])


def _task(name: str, *dependencies: str) -> Json:
    return {"name": name, "template": "work"} | ({"dependencies": dependencies} if dependencies else {})


def _filled(workflow: Json, tasks: list[Json]) -> Json:
    """With its spec, today's times, and the fields that give a real node its weight."""
    workflow["spec"]["templates"][0]["dag"]["tasks"] = tasks
    status, now = workflow["status"], _now()
    for part in (status, *status["nodes"].values()):
        part.update({key: now for key in ("startedAt", "finishedAt") if part.get(key)})
        if part.get("type") == "Pod":
            part.update(progress="1/1" if part["phase"] == "Succeeded" else "0/1", taskResultSynced=True)
            if part["finishedAt"]:
                exit_code = "0" if part["phase"] == "Succeeded" else "1"
                part.update(outputs={"exitCode": exit_code}, resourcesDuration={"cpu": 1, "memory": 9})
    return workflow


def _encode(value: Json) -> bytes:
    # A controller sorts the nodes by ID, which compresses worse: 50,000 would not fit, and it would offload them.
    return json.dumps(value, separators=(",", ":")).encode()


def _now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
