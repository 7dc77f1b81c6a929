"""CPU time to parse and diagnose a large fleet and a large workflow: `python -m benchmarks.diagnosis`.

Each is also run at a tenth of its size. Linear work gives a ratio near 10, and quadratic work one near 100.
"""

import json
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from reconciler.argo import Inventory, Json, Kind, keys
from reconciler.conf import Settings
from reconciler.rules import catalogue, diagnose
from reconciler.rules.why.why import why_of

Objects = Iterator[tuple[Kind, Json]]

_START, _END, _NOW = "2026-01-05T10:00:00Z", "2026-01-05T10:05:00Z", datetime(2026, 1, 5, 11, tzinfo=UTC)
_LOCK = "team/Mutex/catalog"
_ROUNDS = 3


def fleet(size: int) -> Objects:
    """One run in 15 waits for a mutex that a finished run has leaked, as many are at work, and the rest are done."""
    for number in range(size):
        name = f"run-{number}"
        if number % 15 == 1:
            waiting = {"mutex": {"waiting": [{"mutex": _LOCK, "holder": "team/run-0"}]}}
            message = f"Waiting for {_LOCK} lock. Lock status: 0/1"
            yield _workflow(name, {"phase": "Pending", "message": message, "synchronization": waiting}, steps=5)
        else:
            yield from _dag(name, steps=5, running=int(number % 15 == 2))


def large_workflow(size: int) -> Objects:
    return _dag("large", steps=size - 1, running=size // 500)


def stalled_workflow(size: int) -> Objects:
    """Every step has ended and the DAG stays open, so no rule can leave early."""
    for kind, workflow in _dag("stalled", steps=size - 1, running=0):
        status = workflow["status"]
        status["nodes"]["stalled"] |= {"phase": "Running", "finishedAt": None}
        workflow["metadata"]["labels"] = {keys.PHASE: "Running", keys.COMPLETED: "false"}
        yield kind, workflow | {"status": status | {"phase": "Running", "finishedAt": None}}


def measure(objects: Objects) -> tuple[float, Counter[str]]:
    """The best of a few rounds, and the findings by kind."""
    raws = [(kind, json.dumps(each).encode()) for kind, each in objects]
    return min((_round(raws) for _ in range(_ROUNDS)), key=lambda result: result[0])


def main() -> int:
    print(f"{len(catalogue())} rules; CPU seconds, the best of {_ROUNDS} rounds")
    trials: list[tuple[str, Callable[[int], Objects], int, float]] = [
        ("workflows, 1,000 of them waiting for one lock", fleet, 15_000, 5),
        ("nodes in one workflow that is at work", large_workflow, 50_000, 1),
        ("nodes in one workflow that has stalled", stalled_workflow, 50_000, 1),
    ]
    is_met = True
    for label, build, size, target in trials:
        (tenth, _), (whole, found) = measure(build(size // 10)), measure(build(size))
        print(f"{size:,} {label}: {whole:.2f} s (target: under {target} s)")
        print(f"  a tenth: {tenth:.3f} s; ratio: {whole / tenth:.1f}; findings: {dict(found) or 'none'}")
        is_met &= whole < target
    return int(not is_met)


def _round(raws: list[tuple[Kind, bytes]]) -> tuple[float, Counter[str]]:
    started, found = time.process_time(), Counter[str]()
    inventory = Inventory(Settings(home=Path()))
    for kind, raw in raws:
        inventory.put(kind, raw)
    for kind in Kind:
        inventory.set_listed(kind, "")
    for case in inventory.cases():
        diagnosis = diagnose(case, _NOW)
        if diagnosis.case.workflow.problem:
            raise RuntimeError(f"{case.workflow.name} was not judged: {diagnosis.case.workflow.problem}")
        why_of(diagnosis)
        found.update(finding.kind for finding in diagnosis.stuck)
    return time.process_time() - started, found


def _dag(name: str, steps: int, running: int) -> Objects:
    phase, end = ("Running", None) if running else ("Succeeded", _END)
    members = {f"{name}-{number}": _step(name, number, number < running) for number in range(steps)}
    root = {"id": name, "name": name, "displayName": name, "type": "DAG", "templateName": "main", "phase": phase}
    nodes = {name: root | {"startedAt": _START, "finishedAt": end, "children": list(members)}, **members}
    yield _workflow(name, {"phase": phase, "startedAt": _START, "finishedAt": end, "nodes": nodes}, steps)
    for key in list(members)[:running]:
        meta = {"name": key, "namespace": "team", "labels": {keys.WORKFLOW: name}, "annotations": {keys.NODE_ID: key}}
        containers = [{"name": each, "state": {"running": {"startedAt": _START}}} for each in ("wait", "main")]
        yield Kind.POD, {"metadata": meta, "status": {"phase": "Running", "containerStatuses": containers}}


def _step(workflow: str, number: int, is_running: bool) -> Json:
    return {
        "id": f"{workflow}-{number}",
        "name": f"{workflow}.task-{number}",
        "displayName": f"task-{number}",
        "type": "Pod",
        "templateName": "work",
        "boundaryID": workflow,
        "phase": "Running" if is_running else "Succeeded",
        "startedAt": _START,
        "finishedAt": None if is_running else _END,
        "outputs": None if is_running else {"exitCode": "0"},
    }


def _workflow(name: str, status: Json, steps: int) -> tuple[Kind, Json]:
    labels = {keys.PHASE: status["phase"], keys.COMPLETED: str(status["phase"] == "Succeeded").lower()}
    tasks = [{"name": f"task-{number}", "template": "work"} for number in range(steps)]
    templates = [{"name": "main", "dag": {"tasks": tasks}}, {"name": "work", "container": {"image": "tool:1"}}]
    meta = {"name": name, "namespace": "team", "uid": name, "creationTimestamp": _START, "labels": labels}
    return Kind.WORKFLOW, {"metadata": meta, "spec": {"entrypoint": "main", "templates": templates}, "status": status}


if __name__ == "__main__":
    sys.exit(main())
