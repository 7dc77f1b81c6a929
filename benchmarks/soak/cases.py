"""The stuck workflows, and what must become of each."""

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from tests.support import scenarios
from tests.support.kubelet import Kubelet, label
from tests.support.stage import Stage
from tests.support.waiting import until


@dataclass(frozen=True)
class Recipe:
    version: str
    scenario: Callable
    copies: int
    writes: Counter | None = None  # by resource, those that repair it once; None if it needs confirmation
    phase: str | None = None  # in which it then ends; None if it leaves the cluster
    is_alone: bool = False  # it sets its controller to Secure, which would refuse the others


def _secure(version, **outcome):
    scenario = partial(scenarios.secure_template_edited, exit_handler=not outcome)
    return Recipe(version, scenario, 1, is_alone=True, **outcome)


_RESULT, _WORKFLOW = Counter(workflowtaskresults=1), Counter(workflows=1)
RECIPES = (
    Recipe("v4.1.2", scenarios.resource_step_deadline, 5, _RESULT, "Succeeded"),
    Recipe("v3.6.0", scenarios.pod_succeeded_without_reporting, 4, _RESULT, "Succeeded"),
    Recipe("v3.5.4", scenarios.failed_without_finished_at_executor_killed, 5, _RESULT, "Failed"),
    Recipe("v3.5.10", partial(scenarios.stopped_before_exit_hook, inner=True), 4, _WORKFLOW, "Failed"),
    Recipe("v3.5.10", scenarios.deleted_with_no_artifacts, 5, _WORKFLOW),
    # The second write closes the nodes that failing leaves open.
    *(_secure(each, writes=Counter(workflows=2), phase="Error") for each in ("v3.5.10", "v3.7.18", "v4.1.2")),
    Recipe("v4.1.2", scenarios.deleted_and_gc_pod_failed, 2),
    *(_secure(each) for each in ("v3.6.0", "v4.1.2")),
)


class SharedStage(Stage):
    """One of several workflows of a controller that is already running."""

    def __init__(self, host, prefix):
        self.kube, self.controller, self.kubelet = _OwnPods(host.kube, self), host.controller, Kubelet(host.kube)
        self.name, self._prefix = None, prefix

    def submit(self, name, spec):
        self.name = f"{self._prefix}-{name}"
        self.kube.create({"kind": "Workflow", "metadata": {"name": self.name}, "spec": spec})
        until(self.status, "the controller's first pass", seconds=90)

    def reconcile(self):
        def passes():
            return sum(
                "Processing workflow" in line and self.name in line for line in self.controller.output().split("\n")
            )

        for _ in range(2):
            seen = passes()
            self.poke()
            until(lambda seen=seen: passes() > seen, "a pass of the controller")


class _OwnPods:
    def __init__(self, kube, stage):
        self._kube, self._stage = kube, stage

    def __getattr__(self, name):
        return getattr(self._kube, name)

    def list(self, kind):
        return [each for each in self._kube.list(kind) if label(each, "workflow") == self._stage.name]


@dataclass(frozen=True)
class Case:
    recipe: Recipe
    stage: Stage

    @property
    def place(self):
        return self.stage.kube.namespace, self.stage.name

    def has_ended(self):
        if self.recipe.phase is None:
            return self.stage.workflow() is None
        status = self.stage.status()
        is_finished = status.get("phase") == self.recipe.phase and status.get("finishedAt")
        return bool(is_finished and self.stage.completed() and not self.stage.live_nodes())


def make_stuck(new_stage):
    """The cases, and the stages whose controllers take other workflows too."""
    hosts = {version: new_stage(version) for version in sorted({each.version for each in RECIPES if not each.is_alone})}
    for host in hosts.values():
        host.controller.start()
    recipes = [recipe for recipe in RECIPES for _ in range(recipe.copies)]
    cases = [
        Case(each, new_stage(each.version) if each.is_alone else SharedStage(hosts[each.version], f"case{number:02}"))
        for number, each in enumerate(recipes)
    ]
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda case: case.recipe.scenario(case.stage), cases))
    # Argo up to 3.5 can put its own write in its cache over a poke that came just after, and is then stuck in a
    # second way. One more, when it is idle, puts the cache right.
    time.sleep(5)
    for case in cases:
        case.stage.poke()
    return cases, list(hosts.values())
