"""Loose objects, from a cluster or from files, sorted into Cases."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from reconciler.argo.case import PARTS, Case
from reconciler.argo.fleet.controller_config import ControllerConfig, is_controller_config
from reconciler.argo.fleet.deployments import config_name, controller_in
from reconciler.argo.fleet.fleet import Fleet, Name, Need
from reconciler.argo.fleet.runs import Run
from reconciler.argo.objects import (
    ConfigMap,
    Cron,
    Event,
    GcTask,
    Kind,
    Meta,
    Owner,
    Plain,
    Pod,
    TaskResult,
    Template,
    UnreadableError,
    Workflow,
    decode,
    decode_meta,
    keys,
)
from reconciler.argo.timing.timing import NO_TIMING, Timing
from reconciler.conf import Settings

_UNNAMED = "(unnamed)"
_MOST_RELEASES = 10_000
_Part = Pod | TaskResult | GcTask
_SHAPES: dict[Kind, type[Any]] = {
    Kind.TASK_RESULT: TaskResult,
    Kind.GC_TASK: GcTask,
    Kind.CRON: Cron,
    Kind.EVENT: Event,
    Kind.TEMPLATE: Template,
    Kind.CLUSTER_TEMPLATE: Template,
    Kind.CONFIG_MAP: ConfigMap,
}
_PARSERS: dict[Kind, Callable[[bytes], Any]] = {kind: partial(decode, shape=_SHAPES.get(kind, Plain)) for kind in Kind}
_PARSERS |= {Kind.POD: Pod.parse, Kind.WORKFLOW: Workflow.parse}


def parsed(kind: Kind, raw: bytes) -> Any:
    """For `Inventory.put`. What cannot be read stays as it is."""
    try:
        return _PARSERS[kind](raw)
    except UnreadableError:
        return raw


class Inventory:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.workflows: dict[Name, Workflow] = {}
        self.unreadable: dict[tuple[Kind, Name], str] = {}
        self.timings: dict[Name, Timing] = {}
        self._runs: dict[Name, Run] = {}  # also of the workflows that are forgotten
        self._listed: set[tuple[Kind, str]] = set()
        self._answers: dict[Need, tuple[datetime, list[Meta]]] = {}
        # None stands for a part that could not be read, so that it does not pass for an absent one.
        self._parts: defaultdict[Name, dict[tuple[Kind, str], _Part | None]] = defaultdict(dict)
        self._shared: defaultdict[Kind, dict[Name, Any]] = defaultdict(dict)
        self._controllers: dict[Name, ControllerConfig] = {}
        self._released_at: dict[str, datetime] = {}
        self._fleet: Fleet | None = None

    def set_listed(self, kind: Kind, namespace: str, listed: bool = True) -> None:
        """Say whether every object of this kind in the namespace is here."""
        (self._listed.add if listed else self._listed.discard)((kind, namespace))
        self._fleet = None

    def put(self, kind: Kind, raw: Any) -> Name | None:
        """Add or replace an object, raw or parsed. Returns the workflow that it is or belongs to."""
        try:
            return self._put(kind, raw)
        except UnreadableError as error:
            meta = meta_of(raw) if isinstance(raw, bytes) else raw.meta
            self.remove(kind, meta)
            self.unreadable[kind, (meta.namespace, meta.name)] = str(error)
            self._fleet = None
            return self._put_part(kind, meta, None) if kind in PARTS else None

    def put_runs(self, runs: Iterable[Run]) -> None:
        """Workflows that are known only in brief, and are not themselves judged."""
        self._runs = {(run.namespace, run.name): run for run in runs} | self._runs
        self._fleet = None

    def run(self, name: Name) -> Run | None:
        return self._runs.get(name)

    def update_run(self, run: Run) -> None:
        """Its last diagnosis stands until there is a new one."""
        earlier = self._runs.get(run.key)
        if earlier and earlier.stalled_since and earlier.uid == run.uid and not run.has_ended:
            run = replace(run, stalled_since=earlier.stalled_since)
        if earlier != run:
            self._runs[run.key] = run
            self._fleet = None

    def set_stalled(self, name: Name, since: datetime | None) -> bool:
        """Returns whether that is news."""
        run = self._runs.get(name)
        if run is None or run.stalled_since == since:
            return False
        self._runs[name] = replace(run, stalled_since=since)
        self._fleet = None
        return True

    def note_release(self, lock: str, at: datetime) -> None:
        self._released_at.pop(lock, None)
        self._released_at[lock] = at
        if len(self._released_at) > _MOST_RELEASES:
            del self._released_at[next(iter(self._released_at))]

    def answer(self, need: Need, raws: Iterable[bytes] | None, read_at: datetime) -> None:
        """Take in what a look-up found, in place of what it found before. None makes it unknown again."""
        for meta in self._answers.pop(need, (read_at, []))[1]:
            self.remove(need.kind, meta)
        if raws is not None:
            self._answers[need] = (read_at, metas := list[Meta]())
            for raw in raws:
                self.put(need.kind, raw)
                metas.append(meta_of(raw))
        self._fleet = None

    def remove(self, kind: Kind, meta: Meta) -> None:
        name = (meta.namespace, meta.name)
        self.unreadable.pop((kind, name), None)
        if kind in PARTS:
            if (owner := workflow_of(meta)) and owner in self._parts:
                self._parts[owner].pop((kind, meta.name), None)
                if not self._parts[owner]:
                    del self._parts[owner]
            return
        for held in self._holders(kind):
            held.pop(name, None)
        self._fleet = None

    def clear(self, kind: Kind, namespace: str) -> None:
        """Drop the runs, or the shared objects of a kind, in a namespace or in all, ahead of a new list."""
        for key in [key for key in self.unreadable if key[0] is kind and namespace in ("", key[1][0])]:
            del self.unreadable[key]
        for held in self._holders(kind):
            for name in [name for name in held if namespace in ("", name[0])]:
                del held[name]
        self._fleet = None

    def forget(self, name: Name) -> None:
        """Keep only its brief."""
        self.workflows.pop(name, None)
        self.timings.pop(name, None)
        self._parts.pop(name, None)

    @property
    def fleet(self) -> Fleet:
        if self._fleet is None:
            spoilt = {(kind, scope) for kind, name in self.unreadable if kind not in PARTS for scope in ("", name[0])}
            # Without its name, an object could be any of its kind.
            nameless = {kind for kind, name in self.unreadable if name[1] == _UNNAMED}
            self._fleet = Fleet(
                self.settings,
                frozenset(scope for scope in self._listed - spoilt if scope[0] not in nameless),
                {need: at for need, (at, _) in self._answers.items() if (need.kind, need.namespace) not in spoilt},
                {kind: dict(held) for kind, held in self._shared.items()},
                dict(self._runs),
                self.controllers,
                self._released_at,
            )
        return self._fleet

    @property
    def controllers(self) -> tuple[ControllerConfig, ...]:
        return tuple(self._controllers.values())

    def config_names(self, namespace: str) -> set[str]:
        """The ConfigMaps that the settings, or the Deployments seen so far, give to controllers there."""
        deployments = [
            deployment for (place, _), deployment in self._shared[Kind.DEPLOYMENT].items() if place == namespace
        ]
        names = {config_name(deployment) for deployment in deployments if controller_in(deployment)}
        chosen = self.settings.controller_configmap
        return names | {chosen[1]} if chosen and chosen[0] == namespace else names

    def case(self, name: Name) -> Case:
        return self._case_of(self.workflows[name])

    def cases(self) -> Iterator[Case]:
        return map(self.case, sorted(self.workflows))

    def orphans(self) -> Iterator[Case]:
        """A Case for each deleted workflow that a pod being deleted, or a CronWorkflow, still names."""
        pods = (part for held in self._parts.values() for part in held.values() if isinstance(part, Pod))
        named = {(pod.meta.namespace, pod.meta.owner(Kind.WORKFLOW)) for pod in pods if pod.meta.deletion_timestamp}
        named |= {(place, run) for (place, _), cron in self._shared[Kind.CRON].items() for run in cron.status.active}
        for namespace, owner in sorted(named, key=repr):
            if owner and self._is_gone(namespace, owner):
                yield self._case_of(Workflow.gone(namespace, owner))

    def _is_gone(self, namespace: str, owner: Owner) -> bool:
        run = self._runs.get((namespace, owner.name))
        is_absent = run is None or run.uid not in ("", owner.uid)
        return bool(owner.name and owner.uid) and is_absent and self.fleet.knows(Kind.WORKFLOW, namespace)

    def _case_of(self, workflow: Workflow) -> Case:
        held = self._parts.get(workflow.key, {})
        parts = [part for part in held.values() if part and _belongs(part.meta, workflow)]
        unlisted = {kind for kind in PARTS if not self.fleet.knows(kind, workflow.namespace)}
        return Case(
            workflow,
            self.fleet,
            pods=tuple(part for part in parts if isinstance(part, Pod)),
            task_results={part.meta.name: part for part in parts if isinstance(part, TaskResult)},
            gc_tasks=tuple(part for part in parts if isinstance(part, GcTask)),
            unknown=frozenset(unlisted | {kind for (kind, _), part in held.items() if part is None}),
            timing=self.timings.get(workflow.key, NO_TIMING),
        )

    def _put(self, kind: Kind, raw: Any) -> Name | None:
        item = _PARSERS[kind](raw) if isinstance(raw, bytes) else raw
        if kind is Kind.WORKFLOW:
            self.update_run(run := Run.of(item))
            self.workflows[run.key] = item
            return run.key
        name = (item.meta.namespace if kind.is_namespaced else "", item.meta.name)
        self.unreadable.pop((kind, name), None)
        if kind in PARTS:
            return self._put_part(kind, item.meta, item)
        self._shared[kind][name] = item
        self._fleet = None
        if kind is Kind.DEPLOYMENT and controller_in(item):
            name = (name[0], config_name(item))  # its ConfigMap may have come first
        config_map = self._shared[Kind.CONFIG_MAP].get(name) if kind in (Kind.CONFIG_MAP, Kind.DEPLOYMENT) else None
        if config_map and (is_controller_config(name[1]) or name[1] in self.config_names(name[0])):
            self._controllers[name] = ControllerConfig.of(config_map)
        return None

    def _put_part(self, kind: Kind, meta: Meta, part: _Part | None) -> Name | None:
        if owner := workflow_of(meta):
            self._parts[owner][kind, meta.name] = part
        return owner

    def _holders(self, kind: Kind) -> list[dict[Name, Any]]:
        if kind is Kind.WORKFLOW:
            return [self.workflows, self._runs]
        return [self._shared[kind], self._controllers] if kind is Kind.CONFIG_MAP else [self._shared[kind]]


def meta_of(raw: bytes) -> Meta:
    try:
        return decode_meta(raw)
    except UnreadableError:
        return Meta(name=_UNNAMED)


def workflow_of(meta: Meta) -> Name | None:
    owner = meta.owner(Kind.WORKFLOW)
    name = owner.name if owner else meta.labels.get(keys.WORKFLOW)
    return (meta.namespace, name) if name else None


def _belongs(meta: Meta, workflow: Workflow) -> bool:
    """Names are reused, so a leftover of an earlier run must not speak for this one."""
    owner = meta.owner(Kind.WORKFLOW)
    if owner is None:
        return not workflow.is_gone
    return not owner.uid or not workflow.meta.uid or owner.uid == workflow.meta.uid
