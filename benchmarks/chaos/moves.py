"""Refloat's own actions as moves of the trial, half of them killed between two writes."""

import json
import random
import time
from collections.abc import Callable
from typing import Any

from benchmarks.chaos.record import RunRecord
from reconciler.argo import Json
from tests.support.commands import Refloat
from tests.support.containers import running
from tests.support.node import BUSYBOX

MOVES = {
    "restart": 4,
    "restart-with-memory": 2,
    "skip": 3,
    "fail": 3,
    "correct-image": 2,
    "retry": 2,
    "approve": 1,
    "reject": 1,
}
TYPO = "example.test/busybox:typo"
_PATIENCE = 90
_MOST_WRITES = 5
_FIRST_STEPS: dict[str, Json] = {
    "approve": {"suspend": {}},
    "reject": {"suspend": {}},
    "correct-image": {"container": running("sleep 1; exit 0") | {"image": TYPO}},
    "retry": {"container": running("sleep 1; exit {{workflow.parameters.code}}")},
}


def needs_a_first_step(move: str) -> bool:
    return move in _FIRST_STEPS


def prepared_for(move: str, spec: Json) -> Json:
    """Return the spec with a first step that calls for the move, where a step at work is not enough."""
    if move not in _FIRST_STEPS:
        return spec
    rows = [
        [{"name": name, "template": template}] for name, template in (("first", "first"), ("rest", spec["entrypoint"]))
    ]
    templates = [*spec["templates"], {"name": "first", **_FIRST_STEPS[move]}, {"name": "whole", "steps": rows}]
    return spec | {
        "entrypoint": "whole",
        "templates": templates,
        "arguments": {"parameters": [{"name": "code", "value": "1"}]},
    }


class Mover:
    def __init__(self, shared: Refloat, apart: Refloat) -> None:
        """`apart` has a database of its own, so nothing takes over from it, and its hold must be found as orphaned."""
        self._shared, self._apart = shared, apart

    def play(self, move: str, run: RunRecord, chance: random.Random) -> None:
        """Call it just before the run is submitted, on a thread of its own."""
        run.fault = f"{move} (too late)"
        if not (command := self._command(move, run, chance)):
            return
        run.move = run.fault = move
        arguments = [*command[0].split(), f"{run.namespace}/{run.name}", *command[1:], "--yes"]
        if move in ("approve", "reject") or chance.random() < 0.5:
            self._shared(*arguments)
            return
        is_orphaned = move not in ("retry", "correct-image") and chance.random() < 0.3
        run.was_killed = self._kill(
            self._apart if is_orphaned else self._shared, arguments, run, chance.randint(1, _MOST_WRITES)
        )
        run.fault += ", killed" * run.was_killed + ", orphaned" * (run.was_killed and is_orphaned)
        if run.was_killed and not is_orphaned:
            self._shared.sql(f"UPDATE reconciler_action SET claimed_until = '2020-01-01 00:00:00' WHERE {_of(run)}")
            # Any command on the run sees the hold through first. A retry holds nothing, and is simply asked for again.
            self._shared(
                *(
                    arguments
                    if move == "retry"
                    else ["repair", f"{run.namespace}/{run.name}", "--remedy", "lift-hold", "--yes"]
                )
            )

    def _command(self, move: str, run: RunRecord, chance: random.Random) -> list[str] | None:
        def first_step() -> Json:
            return next(
                (
                    node
                    for node in run.nodes.values()
                    if node["displayName"].startswith("first") and node["type"] != "Retry"
                ),
                {},
            )

        def at_work() -> list[str]:
            daemons = {template["name"] for template in run.workflow["spec"]["templates"] if template.get("daemon")}
            running_pods = [pod.node_id for pod in list(run.pods.values()) if pod.is_running]
            return [
                key for key in running_pods if key in run.nodes and run.nodes[key].get("templateName") not in daemons
            ]

        if move == "retry":
            return _await(lambda: run.is_sound) and ["retry", "-p", "code=0", "--memory", "200Mi", "--step", "first"]
        if move == "correct-image":
            run.moved_node = _await(lambda: "ImagePull" in first_step().get("message", "") and first_step()["id"]) or ""
            return [move, BUSYBOX]
        if move in _FIRST_STEPS:
            return _await(lambda: first_step().get("phase") == "Running") and [move]
        if not (steps := _await(lambda: run.workflow and (at_work() or run.is_completed))) or steps is True:
            return None
        run.moved_node = chance.choice(steps)
        verb, _, change = move.partition("-with-")
        return [f"step {verb}", run.moved_node, *(["--memory", "200Mi"] if change else [])]

    def _kill(self, refloat: Refloat, arguments: list[str], run: RunRecord, writes: int) -> bool:
        """Kill the command once it has recorded that many writes. False if it ended first."""
        command = refloat.start(*arguments)
        while command.process.poll() is None:
            rows = refloat.sql(f"SELECT writes FROM reconciler_action WHERE {_of(run)}")
            if rows and len(json.loads(rows[0]["writes"])) >= writes:
                command.process.kill()
            time.sleep(0.02)
        return command.process.returncode < 0


def _of(run: RunRecord) -> str:
    return f"workflow_id IN (SELECT id FROM reconciler_workflow WHERE name = '{run.name}')"


def _await(found: Callable[[], Any]) -> Any:
    deadline = time.time() + _PATIENCE
    while not (value := found()) and time.time() < deadline:
        time.sleep(0.1)
    return value or None
