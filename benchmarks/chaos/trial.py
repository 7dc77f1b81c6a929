"""One trial, from an empty cluster to each run's story."""

import json
import random
import re
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from benchmarks.chaos.clock import SPEED, FastProxy
from benchmarks.chaos.faults import Saboteur
from benchmarks.chaos.judging import Deed, Story
from benchmarks.chaos.moves import MOVES, Mover, needs_a_first_step, prepared_for
from benchmarks.chaos.record import Recorder, RunRecord
from benchmarks.chaos.scripted import ScriptedNode
from benchmarks.chaos.workflows import Author, library
from benchmarks.running import progress
from reconciler.argo import Json
from tests.support import programs
from tests.support.commands import Refloat
from tests.support.containers import admit_pods
from tests.support.controller import Controller
from tests.support.kinds import KINDS
from tests.support.kube import Kube
from tests.support.node import NodePlane
from tests.support.plane import ControlPlane

VERSIONS = ("v3.5.10", "v4.1.2")
_ARGOS_TIMERS = {
    "RECENTLY_DELETED_POD_DURATION": f"{120 // SPEED}s",
    "TASK_RESULT_TIMEOUT_DURATION": f"{600 // SPEED}s",
}
_ARGOS_LONGEST = 12 * 60 / SPEED  # its longest timer, and a little more
_LONGEST_GRACE = 36 * 60 / SPEED
_AT_WORK = 5  # seconds without a change, after which a run no longer counts against the load
_RUNS_A_MUTEX = 8
_PASSES = 3
_SLOWNESS = 6
_MOVES_AT_ONCE = 5
# Only the brakes are lifted: hundreds of runs get stuck at once here, which would rightly stop unattended repair.
_POLICY = '[brakes]\nper_pass = 1000\nper_hour = 10000\nbackoff = "1s"\n[breaker]\nenabled = false\n'
# The trial's runs do keep failing, so that report is no alarm about a stuck one.
_INCIDENTS = (
    "SELECT w.name, w.stuck_kind, i.* FROM reconciler_incident i JOIN reconciler_workflow w ON w.id = workflow_id"
    " AND i.category != 'failing'"
)
_ACTIONS = (
    "SELECT w.name AS run, a.* FROM reconciler_action a JOIN reconciler_workflow w ON w.id = workflow_id ORDER BY a.id"
)


class Trial:
    def __init__(self, stack: ExitStack, folder: Path, is_on_a_node: bool) -> None:
        plane = stack.enter_context(NodePlane() if is_on_a_node else ControlPlane())
        stack.enter_context(plane.garbage_collector())
        node = plane if is_on_a_node else ScriptedNode(plane)
        self._recorder = Recorder(plane, (lambda *_: None) if is_on_a_node else node.on_pod)
        self._controllers = {each.kube.namespace: each for each in (_controller(stack, plane, v) for v in VERSIONS)}
        self._saboteur = Saboteur(node, self._controllers)
        self._proxy = stack.enter_context(FastProxy(plane))
        (folder / "policy.toml").write_text(_POLICY)
        self._refloat = Refloat(folder / "home").use(self._proxy.kubeconfig)
        self._refloat.env |= {"REFLOAT_POLICY": str(folder / "policy.toml"), "REFLOAT_WAKE_WINDOW": "1d"}
        self._refloat.env |= {"REFLOAT_VERIFY_TIMEOUT": "40s"}
        apart = self._refloat.beside("apart").use(self._proxy.kubeconfig)
        apart("archive", "prune")
        self._mover = Mover(self._refloat, apart)
        self.watcher = self._refloat.start("reconcile", "--watch")
        stack.callback(self.watcher.stop)
        self.watcher.line_with("Watching")

    @property
    def _runs(self) -> list[RunRecord]:
        return list(self._recorder.runs.values())

    def run(self, size: int, seed: int, at_once: int, moves: float) -> list[Story]:
        self._submit(size, seed, at_once, moves)
        self._leave_to_argo()
        unaided = {run.name for run in self._runs if run.is_sound}
        self._resync()
        self._leave_to_argo()
        helpless, left = {run.name for run in self._runs if not run.is_sound}, self._open_incidents()
        self._clear_away()
        self._repair()
        kinds, deeds = defaultdict(list), defaultdict(list)
        for row in self._refloat.sql(_INCIDENTS):
            kinds[row["name"]].append(row["kind"])
        for row in self._refloat.sql(_ACTIONS):
            deeds[row["run"]].append(_deed(row))
        written = {name for _, path in self._proxy.writes for name in re.findall(r"/(run-\d+)", path)}
        return [
            Story(
                run,
                kinds[run.name],
                [row["kind"] for row in left if row["name"] == run.name],
                was_sound_unaided=run.name in unaided,
                needed_help=run.name in helpless,
                was_written_to=run.name in written,
                deeds=deeds[run.name],
            )
            for run in self._runs
        ]

    def _submit(self, size: int, seed: int, at_once: int, moves: float) -> None:
        saboteurs = []
        players: list[threading.Thread] = []
        for number in range(size):
            while (
                sum(not run.is_completed and time.time() - run.changed_at < _AT_WORK for run in self._runs) >= at_once
                or sum(thread.is_alive() for thread in players) >= _MOVES_AT_ONCE
            ):
                time.sleep(0.1)
            chance = random.Random(f"{seed}/{number}")
            controller = list(self._controllers.values())[number % len(VERSIONS)]
            mover = random.Random(f"{seed}/{number}/move")
            move = mover.choices(list(MOVES), list(MOVES.values()))[0] if mover.random() < moves else ""
            # A step must outlast the start of a command, most of the time.
            slowness = _SLOWNESS if move and not needs_a_first_step(move) else 1
            spec = prepared_for(
                move, Author(chance, controller.version, f"mutex-{number // _RUNS_A_MUTEX}", slowness).spec()
            )
            run = self._recorder.runs[f"run-{number:04}"] = RunRecord(controller.kube.namespace, f"run-{number:04}")
            hit = partial(self._mover.play, move) if move else self._saboteur.hit
            saboteurs.append(threading.Thread(target=hit, args=(run, chance), daemon=True))
            saboteurs[-1].start()
            players += saboteurs[-1:] if move else []
            controller.kube.create({"kind": "Workflow", "metadata": {"name": run.name}, "spec": spec})
            if number % 100 == 99:
                progress(f"{number + 1:,} submitted")
        for thread in saboteurs:
            thread.join()

    def _leave_to_argo(self) -> None:
        """Until each run is sound, or Argo's timers have run out and it has an incident, or none can come."""
        while True:
            reported = {row["name"] for row in self._open_incidents()}
            quiet_for = {run.name: time.time() - run.changed_at for run in self._runs if not run.is_sound}
            if all(
                seconds > (_ARGOS_LONGEST if name in reported else _LONGEST_GRACE)
                for name, seconds in quiet_for.items()
            ):
                return progress(f"Argo leaves {len(quiet_for):,} unsound")
            time.sleep(2)

    def _resync(self) -> None:
        for run in self._runs:
            if not run.is_completed:
                touch = {"metadata": {"annotations": {"example.test/resync": "1"}}}
                # Under the manager that set spec.shutdown, it would seem to have been set just now.
                path = KINDS["Workflow"].path(run.namespace, run.name)
                self._controllers[run.namespace].kube.plane.request("PATCH", f"{path}?fieldManager=resync", touch)
                time.sleep(0.05)
        time.sleep(2 * _AT_WORK)

    def _clear_away(self) -> None:
        """Each action lists its run's pods, for which the API server reads every pod of the namespace."""
        for run in self._runs:
            for pod in list(run.pods.values()) if run.is_sound else ():
                if not pod.is_gone:
                    self._controllers[run.namespace].kube.delete("Pod", pod.name)

    def _repair(self) -> None:
        tries: Counter[int] = Counter()
        while unsound := [run for run in self._runs if not run.is_sound]:
            roots = [row for row in self._open_incidents() if row["kind"] == row["stuck_kind"]]
            by_safety = defaultdict(list)
            for row in roots:
                safety = json.loads(row["finding"])["remedies"][0]["safety"]
                # A pass may find a run a little within its grace period, and cron would come again.
                if tries[row["id"]] < (_PASSES if safety == "safe" else 1):
                    by_safety[safety].append(row)
            if not (due := by_safety["safe"] + by_safety["confirm"]):
                if time.time() - max(run.changed_at for run in unsound) > _LONGEST_GRACE:
                    return
                time.sleep(2)
                continue
            progress(f"{len(unsound):,} unsound; repairing {len(due):,}")
            tries.update(row["id"] for row in due)
            if by_safety["safe"]:
                self._refloat("reconcile", "--apply", timeout=900)
            with ThreadPoolExecutor(4) as pool:
                names = [f"{row['namespace']}/{row['name']}" for row in by_safety["confirm"]]
                list(pool.map(lambda name: self._refloat("repair", name, "--yes"), names))

    def _open_incidents(self) -> list[Json]:
        return self._refloat.sql(f"{_INCIDENTS} WHERE closed_at IS NULL")


def _controller(stack: ExitStack, plane: ControlPlane, version: str) -> Controller:
    kube = Kube(plane, version.replace(".", "-")).__enter__()  # it goes with the plane, so it need not be emptied
    if isinstance(plane, NodePlane):
        admit_pods(kube)
    kube.create(library())
    controller = Controller(kube, programs.controller(version), _ARGOS_TIMERS)
    controller.flags = ["--loglevel=warn", f"--qps={20 * SPEED}", f"--burst={30 * SPEED}"]
    controller.settings = {"nodeEvents": {"enabled": False}}
    controller.start()
    stack.callback(controller.stop)
    return controller


def _deed(row: Json) -> Deed:
    preview = json.loads(row["preview"])
    at = datetime.fromisoformat(row["created_at"]).replace(tzinfo=UTC).timestamp()
    return Deed(
        row["name"], row["kind"], at, preview["safety"] == "safe", row["outcome"], preview["effects"], row["detail"]
    )
