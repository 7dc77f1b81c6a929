"""Giving Cases their baselines, the policy's deadlines, and the signs of life of overdue steps."""

import threading
from collections.abc import Iterable
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import partial

import msgspec
from cachetools import TTLCache
from django.apps import apps

from reconciler.argo import Activity, Baseline, Case, Inventory, Name, TimedStep, Timing, overdue_steps, series_of
from reconciler.cluster import Cluster, FreshCase
from reconciler.cluster.activity import read_activity
from reconciler.targets.policy_file import PolicyFile
from reconciler.utils import clock
from reconciler.utils.background import in_background

PATIENCE_SECONDS = 15.0  # a lost node's kubelet does not answer
_BASELINE_SECONDS = 15
_ACTIVITY_SECONDS = 25
_MOST_STEPS = 3  # of one run, whose signs of life are looked for
_MOST_KEPT = 20_000
_AT_ONCE = 8


class Timings:
    def __init__(self, cluster: Cluster, policy: PolicyFile | None, has_database: bool = True) -> None:
        self._cluster = cluster
        self._policy = policy
        self._has_database = has_database
        self._lock = threading.Lock()
        self._baselines = TTLCache[str, dict[str, Baseline]](_MOST_KEPT, _BASELINE_SECONDS, clock.monotonic)
        self._looks = TTLCache[str, Future[Activity]](_MOST_KEPT, _ACTIVITY_SECONDS, clock.monotonic)
        self._last_seen = TTLCache[str, Activity](_MOST_KEPT, 20 * _ACTIVITY_SECONDS, clock.monotonic)
        self._under_way: set[Future[Activity]] = set()

    def fill(
        self, inventory: Inventory, names: Iterable[Name] | None = None, seconds: float = PATIENCE_SECONDS
    ) -> None:
        """Signs of life that take longer than `seconds` to read are there for a later call."""
        names = inventory.workflows if names is None else names
        unfinished = (name for name in names if not inventory.workflows[name].is_terminal)
        inventory.timings |= self._timings_of([inventory.case(name) for name in unfinished], seconds)

    def refresh_baselines(self) -> list[str]:
        """Read again those that are in use, and return the series whose baselines have changed."""
        with self._lock:
            before = dict(self._baselines)
            self._baselines.clear()
        return [series for series, baselines in before.items() if self._baselines_of(series) != baselines]

    def added_to(self, fresh: FreshCase) -> FreshCase:
        case = fresh.case
        if case.workflow.is_terminal or case.workflow.is_gone:
            return fresh
        timing = self._timings_of([case], PATIENCE_SECONDS)[case.workflow.key]
        return replace(fresh, case=replace(case, timing=timing))

    def _timings_of(self, cases: list[Case], seconds: float) -> dict[Name, Timing]:
        now = self._cluster.now()
        deadline = clock.monotonic() + seconds
        cases = [replace(case, timing=self._without_activity(case)) for case in cases]
        overdue = {case: steps[:_MOST_STEPS] for case in cases if (steps := overdue_steps(case, now))}
        looks = {step.pod.meta.uid: self._look(step, deadline) for steps in overdue.values() for step in steps}
        wait(filter(None, looks.values()), clock.real_seconds(max(0, deadline - clock.monotonic())))
        timings = {case.workflow.key: case.timing for case in cases}
        with self._lock:
            self._last_seen.update({uid: look.result() for uid, look in looks.items() if look and look.done()})
            for case, steps in overdue.items():
                seen = {step.node.id: last for step in steps if (last := self._last_seen.get(step.pod.meta.uid))}
                timings[case.workflow.key] = msgspec.structs.replace(case.timing, activity=seen)
        return timings

    def _without_activity(self, case: Case) -> Timing:
        workflow = case.workflow
        baselines = self._baselines_of(series_of(workflow)) if self._has_database else None
        if self._policy is None:
            return Timing(baselines)
        limit, done_by = self._policy.current.deadlines_for(workflow.namespace, workflow.meta.labels)
        return Timing(baselines, int(limit.total_seconds()) if limit else None, done_by, knows_policy=True)

    def _baselines_of(self, series: str) -> dict[str, Baseline]:
        with self._lock:
            if (found := self._baselines.get(series)) is None:
                # By name, since `diagnose` imports this module without starting Django.
                rows = apps.get_model("reconciler.Baseline").objects.filter(
                    series=series, cluster__key=self._cluster.identity.key
                )
                found = self._baselines[series] = {step: usual for (step,), usual in rows.durations_by("step").items()}
            return found

    def _look(self, step: TimedStep, deadline: float) -> Future[Activity] | None:
        """None when too many others were under way until the deadline."""
        while True:
            with self._lock:
                if look := self._looks.get(step.pod.meta.uid):
                    return look
                busy = self._under_way = {look for look in self._under_way if not look.done()}
                if len(busy) < _AT_ONCE:
                    look = self._looks[step.pod.meta.uid] = in_background(partial(read_activity, self._cluster, step))
                    self._under_way = busy | {look}
                    return look
            if not wait(busy, clock.real_seconds(max(0, deadline - clock.monotonic())), "FIRST_COMPLETED").done:
                return None
