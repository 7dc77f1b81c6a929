import json
import os
import shutil
import sys
import tempfile
import threading
import time
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from random import Random

from benchmarks import soak
from benchmarks.errors import BenchmarkError
from benchmarks.running import require_programs
from benchmarks.soak import judging
from benchmarks.soak.cases import RECIPES, make_stuck
from benchmarks.soak.killing import Slot
from benchmarks.soak.traffic import Traffic
from reconciler.doctor.rights import ABILITIES
from tests.support import access, programs
from tests.support.commands import Refloat
from tests.support.kinds import KINDS
from tests.support.kube import Kube
from tests.support.plane import ControlPlane
from tests.support.proxy import Proxy
from tests.support.stage import Stage

HEALTHY, KILLING_SECONDS, SUBMITTING_SECONDS, MOST_SECONDS = 300, 150, 230, 480
POLICY = """\
default = "repair"
grace = "20s"

[brakes]
backoff = "2s"

[breaker]
cool_down = "10s"
"""
COMMANDS = {"cron-1": ["reconcile"], "cron-2": ["reconcile"], "serve": ["serve", "--port", "0"]}
_BEGAN = time.monotonic()


def say(line):
    print(f"{time.monotonic() - _BEGAN:4.0f} s  {line}", flush=True)


def check_programs():
    folder = Path(os.environ.get("REFLOAT_TEST_CONTROLLERS", ""))
    require_programs("etcd", "kube-apiserver", "kube-controller-manager")
    for name in sorted({f"workflow-controller-{each.version}" for each in RECIPES}):
        if not (folder / name).is_file():
            raise BenchmarkError(f"{name} is missing; set REFLOAT_TEST_CONTROLLERS to a folder that holds it.")


class Soak:
    def __init__(self, stack, folder, seed):
        self._stack, self._folder, self._seed = stack, folder, seed
        self.plane = stack.enter_context(ControlPlane(audit_rules=judging.AUDIT_RULES))
        stack.enter_context(self.plane.garbage_collector())
        self._stages = []
        self.cases, hosts = make_stuck(self._new_stage)
        self.safe = [each for each in self.cases if each.recipe.writes]
        self.to_confirm = [each for each in self.cases if not each.recipe.writes]
        self.traffic = Traffic(self._stages, hosts, Random(seed), HEALTHY, SUBMITTING_SECONDS)
        rules = [
            {"apiGroups": [each.group], "resources": [each.resource], "verbs": [each.verb]}
            for ability in ABILITIES
            for each in ability.accesses([""], [""])
        ]
        self._token = access.grant(hosts[0].kube, rules, cluster_wide=True)
        self.refloat = Refloat(folder / "home")
        (folder / "policy.toml").write_text(POLICY)
        self.slots = [self._new_slot(name) for name in COMMANDS]

    def _new_stage(self, version):
        kube = Kube(
            self.plane, f"argo-{version.replace('.', '-')}-{len(self._stages)}"
        ).__enter__()  # ends with the plane
        self._stages.append(stage := Stage(kube, programs.controller(version)))
        self._stack.callback(stage.controller.stop)
        return stage

    def _new_slot(self, name):
        proxy = self._stack.enter_context(Proxy(self.plane))
        env = {key: value for key, value in os.environ.items() if not key.startswith(("REFLOAT_", "DJANGO_"))}
        env |= self.refloat.env | {
            "KUBECONFIG": str(self.plane.write_kubeconfig(token=self._token, server=proxy.url)),
            "REFLOAT_CLUSTER_NAME": "soak",  # each proxy has another address
            "REFLOAT_POLICY": str(self._folder / "policy.toml"),
            "REFLOAT_VERIFY_TIMEOUT": "30s",
        }
        self._env = env
        log = self._folder / f"{name}.log"
        return Slot([*COMMANDS[name], "--apply"], env, proxy, log, Random(f"{self._seed} {name}"))

    def run(self):
        """Returns what had still not happened when the time was up."""
        if (first := self.refloat("reconcile", env=self._env)).returncode > 1:
            raise BenchmarkError(first.stderr.strip())
        calm, stop, began = threading.Event(), threading.Event(), time.monotonic()
        with ThreadPoolExecutor(4) as pool:
            work = [pool.submit(self.traffic.run, stop), *(pool.submit(each.run, calm, stop) for each in self.slots)]
            try:
                time.sleep(KILLING_SECONDS)
                calm.set()
                say("No more kills")
                while (left := self._unfinished()) and time.monotonic() - began < MOST_SECONDS:
                    if any(each.done() for each in work):
                        break
                    time.sleep(5)
                time.sleep(10)  # for a second repair to show, if one were coming
            finally:
                stop.set()
        for each in work:
            each.result()
        return left

    def _unfinished(self):
        left = [f"{'/'.join(each.place)} did not end as it should" for each in self.safe if not each.has_ended()]
        if (succeeded := self.traffic.succeeded()) < HEALTHY:
            left.append(f"only {succeeded} of {HEALTHY} healthy workflows succeeded")
        return left + [
            f"action {each['id']} never ended" for each in self.refloat.rows("action") if not each["outcome"]
        ]

    def evidence(self):
        return judging.writes_in(self.plane.audited()), judging.recorded_in(self.refloat.rows("action"))

    def faults(self):
        safe = {each.place: each.recipe.writes for each in self.safe}
        return judging.faults(*self.evidence(), safe, [each.place for each in self.to_confirm], self.traffic.places)

    def misses_wrong_writes(self):
        """Write as Refloat to a workflow of each sort. Each must be found twice: as wrong, and as unrecorded."""
        before = set(self.faults())
        repaired = next(each for each in self.safe if each.recipe.phase)
        places = [self.traffic.places[0], self.to_confirm[0].place, repaired.place]
        for place in places:
            patch = {"metadata": {"annotations": {"example.test/planted": "true"}}}
            self.plane.request("PATCH", KINDS["Workflow"].path(*place), patch, self._token)
        time.sleep(1)  # the server logs a request after it has answered
        found = sorted(set(self.faults()) - before)
        for each in found:
            say(f"  planted, and found: {each}")
        return any(sum("/".join(place) in each for each in found) != 2 for place in places)


def report(run, folder):
    """Returns what makes the run prove less than it should."""
    (writes, recorded), actions = run.evidence(), run.refloat.rows("action")
    unsent, unchecked = judging.cut_short(writes, recorded)
    kills, exits = (sum((getattr(each, name) for each in run.slots), Counter()) for name in ("kills", "exits"))
    say(f"Kills: {kills.total()} {json.dumps(kills)}; passes that ended by themselves, by status: {dict(exits)}")
    say(f"Writes cut short: {unsent} between the record and the write, {unchecked} between the write and the check")
    sent = Counter(
        "Events" if each.resource == "events" else "accepted" if each.is_accepted else "refused" for each in writes
    )
    say(f"The API server logged from Refloat: {dict(sent)}")
    say(f"Actions: {dict(Counter(each['outcome'] for each in actions))}")
    say(f"Kinds repaired: {dict(Counter(each['kind'] for each in actions if each['outcome'] == 'verified'))}")
    say(f"Breakers opened: {[each['kind'] for each in run.refloat.rows('breaker')]}")
    say(f"Healthy workflows that succeeded: {run.traffic.succeeded()}")
    problems = [] if unsent and unchecked else ["no kill landed in one of the two gaps; try another --seed"]
    names = {each["id"]: (each["namespace"], each["name"]) for each in run.refloat.rows("workflow")}
    still_open = {names[each["workflow_id"]] for each in run.refloat.rows("incident") if not each["closed_at"]}
    problems += [f"{'/'.join(each.place)} is not reported" for each in run.to_confirm if each.place not in still_open]
    return problems + [f"{log.name} has a traceback" for log in folder.glob("*.log") if "Traceback" in log.read_text()]


def main():
    parser = ArgumentParser(
        "python -m benchmarks.soak", description=soak.__doc__, formatter_class=RawDescriptionHelpFormatter
    )
    parser.add_argument("--seed", type=int, default=1)
    seed = parser.parse_args().seed
    check_programs()
    folder = Path(tempfile.mkdtemp(prefix="refloat-soak-"))
    with ExitStack() as stack:
        say(f"Seed {seed}. Refloat's output and data are in {folder}, which is kept if a check fails")
        run = Soak(stack, folder, seed)
        say(f"{len(run.safe)} safe cases and {len(run.to_confirm)} that need confirmation are stuck")
        faults = [*run.run(), *run.faults(), *report(run, folder)]
        if run.misses_wrong_writes():
            faults.append("the checks missed a planted write")
    for each in faults:
        say(f"FAULT: {each}")
    if not faults:
        shutil.rmtree(folder)
        say("Every safe case was repaired exactly once, every write is in the audit log, and nothing else was written.")
    return int(bool(faults))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BenchmarkError, TimeoutError) as error:
        print(f"The soak could not run: {error}", file=sys.stderr)
        sys.exit(2)
