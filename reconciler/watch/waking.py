"""Waking the runs that sleep, when something that they depend on has changed."""

from datetime import datetime

from reconciler.argo import Inventory, Run
from reconciler.targets.policy_file import PolicyFile
from reconciler.utils import clock
from reconciler.watch.lookups import LOOK_UP_SECONDS, LookUps
from reconciler.watch.schedule import Dependency, NextLooks, Others

_CHECK_SECONDS = LOOK_UP_SECONDS + 1


class Alarms:
    def __init__(self, policy: PolicyFile, inventory: Inventory, look_ups: LookUps, next_looks: NextLooks) -> None:
        self._policy = policy
        self._inventory = inventory
        self._look_ups = look_ups
        self._next_looks = next_looks
        self._checked_at = clock.monotonic()
        self._seen_policy = policy.current
        self._seen_runs: dict[Others, list[Run]] = {}

    def ring(self, now: datetime) -> None:
        if clock.monotonic() - self._checked_at < _CHECK_SECONDS:
            return
        self._checked_at = clock.monotonic()
        changed: set[Dependency] = {*self._look_ups.changed_among(self._next_looks.needs), *self._changed_runs()}
        if self._policy.current != self._seen_policy:
            self._seen_policy = self._policy.current
            self._next_looks.wake(now, lambda _: True)
        elif changed:
            self._next_looks.wake(now, lambda dependencies: not changed.isdisjoint(dependencies))

    def _changed_runs(self) -> list[Others]:
        runs = list(self._inventory.fleet.runs.values())
        before = self._seen_runs
        self._seen_runs = {Others.ALL: runs, Others.IN_QUEUES: [run for run in runs if run.holds or run.waits]}
        return [others for others in Others if before.get(others) != self._seen_runs[others]]
