"""Loose objects, from a cluster or from files, sorted into Cases."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime

from reconciler.argo import keys
from reconciler.argo.case import PARTS, Case
from reconciler.argo.controller import ControllerConfig, is_controller_config
from reconciler.argo.decoding import Meta, UnreadableError, decode, decode_meta
from reconciler.argo.fleet import Fleet, Name
from reconciler.argo.kinds import Kind
from reconciler.argo.pods import Pod
from reconciler.argo.resources import ConfigMap, Cron, GcTask, TaskResult, Template
from reconciler.argo.workflow import Workflow
from reconciler.config import Settings

_UNNAMED = "(unnamed)"
_Part = Pod | TaskResult | GcTask
_PARSERS: dict[Kind, Callable[[bytes], _Part]] = {
    Kind.POD: Pod.parse,
    Kind.TASK_RESULT: lambda raw: decode(raw, TaskResult),
    Kind.GC_TASK: lambda raw: decode(raw, GcTask),
}


class Inventory:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.workflows: dict[Name, Workflow] = {}
        self.unreadable: dict[tuple[Kind, Name], str] = {}
        self._listed: set[tuple[Kind, str]] = set()
        # None stands for a part that could not be read, so that it does not pass for an absent one.
        self._parts: defaultdict[Name, dict[tuple[Kind, str], _Part | None]] = defaultdict(dict)
        self._templates: dict[Name, Template] = {}
        self._crons: dict[Name, Cron] = {}
        self._controllers: dict[Name, ControllerConfig] = {}
        self._newest_cron_runs: dict[Name, datetime] = {}
        self._fleet: Fleet | None = None

    def set_listed(self, kind: Kind, namespace: str, listed: bool = True) -> None:
        """Say whether every object of this kind in the namespace is here."""
        (self._listed.add if listed else self._listed.discard)((kind, namespace))
        self._fleet = None

    def put(self, kind: Kind, raw: bytes) -> Name | None:
        """Add or replace an object. Returns the workflow that it is or belongs to."""
        try:
            return self._put(kind, raw)
        except UnreadableError as error:
            return self._put_unreadable(kind, raw, str(error))

    def remove(self, kind: Kind, meta: Meta) -> Name | None:
        name = (meta.namespace, meta.name)
        self.unreadable.pop((kind, name), None)
        if kind is Kind.WORKFLOW:
            self.workflows.pop(name, None)
            return name
        if kind in PARTS:
            if (owner := _workflow_of(meta)) and owner in self._parts:
                self._parts[owner].pop((kind, meta.name), None)
                if not self._parts[owner]:
                    del self._parts[owner]
            return owner
        self._shared(kind).pop(name, None)
        self._fleet = None
        return None

    def clear(self, kind: Kind, namespace: str) -> None:
        """Drop every object of a kind in a namespace, or in all of them, ahead of a new list."""
        for key in [key for key in self.unreadable if key[0] is kind and namespace in ("", key[1][0])]:
            del self.unreadable[key]
        if kind in PARTS:
            for name in [name for name in self._parts if namespace in ("", name[0])]:
                self._parts[name] = {key: part for key, part in self._parts[name].items() if key[0] is not kind}
        else:
            held = self.workflows if kind is Kind.WORKFLOW else self._shared(kind)
            # Templates and cluster templates are held together; only the latter have no namespace.
            is_mixed = held is self._templates
            for name in [name for name in held if namespace in ("", name[0])]:
                if not is_mixed or bool(name[0]) == kind.is_namespaced:
                    del held[name]
        self._fleet = None

    def forget(self, name: Name) -> None:
        """Free the memory of a workflow that needs no more watching."""
        self.workflows.pop(name, None)
        self._parts.pop(name, None)

    @property
    def fleet(self) -> Fleet:
        if self._fleet is None:
            spoilt = {(kind, scope) for kind, name in self.unreadable if kind not in PARTS for scope in ("", name[0])}
            # Without its name, an object could be any of its kind.
            nameless = {kind for kind, name in self.unreadable if name[1] == _UNNAMED}
            self._fleet = Fleet(
                self.settings,
                frozenset(each for each in self._listed - spoilt if each[0] not in nameless),
                dict(self._templates),
                dict(self._crons),
                dict(self._newest_cron_runs),
                tuple(self._controllers.values()),
            )
        return self._fleet

    def case(self, name: Name) -> Case:
        workflow, fleet = self.workflows[name], self.fleet
        held = self._parts.get(name, {})
        parts = [part for part in held.values() if part and _belongs(part.meta, workflow)]
        unlisted = {kind for kind in PARTS if not fleet.knows(kind, workflow.namespace)}
        return Case(
            workflow,
            fleet,
            pods=tuple(part for part in parts if isinstance(part, Pod)),
            task_results={part.meta.name: part for part in parts if isinstance(part, TaskResult)},
            gc_tasks=tuple(part for part in parts if isinstance(part, GcTask)),
            unknown=frozenset(unlisted | {kind for (kind, _), part in held.items() if part is None}),
        )

    def cases(self) -> Iterator[Case]:
        return map(self.case, sorted(self.workflows))

    def _put(self, kind: Kind, raw: bytes) -> Name | None:
        if kind is Kind.WORKFLOW:
            return self._put_workflow(Workflow.parse(raw))
        if kind in PARTS:
            part = _PARSERS[kind](raw)
            self.unreadable.pop((kind, (part.meta.namespace, part.meta.name)), None)
            return self._put_part(kind, part.meta, part)
        if kind not in (Kind.CRON, Kind.TEMPLATE, Kind.CLUSTER_TEMPLATE, Kind.CONFIG_MAP):
            return None
        meta = decode_meta(raw)
        name = (meta.namespace if kind.is_namespaced else "", meta.name)
        self.remove(kind, meta)
        if kind is Kind.CRON:
            self._crons[name] = decode(raw, Cron)
        elif kind is not Kind.CONFIG_MAP:
            self._templates[name] = decode(raw, Template)
        elif is_controller_config(meta.name) or name == self.settings.controller_configmap:
            self._controllers[name] = ControllerConfig.of(decode(raw, ConfigMap))
        return None

    def _put_workflow(self, workflow: Workflow) -> Name:
        name, created = (workflow.namespace, workflow.name), workflow.meta.creation_timestamp
        self.workflows[name] = workflow
        cron = (workflow.namespace, workflow.cron)
        if workflow.cron and created and (cron not in self._newest_cron_runs or created > self._newest_cron_runs[cron]):
            self._newest_cron_runs[cron] = created
            self._fleet = None
        return name

    def _put_part(self, kind: Kind, meta: Meta, part: _Part | None) -> Name | None:
        if owner := _workflow_of(meta):
            self._parts[owner][kind, meta.name] = part
        return owner

    def _put_unreadable(self, kind: Kind, raw: bytes, problem: str) -> Name | None:
        try:
            meta = decode_meta(raw)
        except UnreadableError:
            meta = Meta(name=_UNNAMED)
        self.unreadable[kind, (meta.namespace, meta.name)] = problem
        self._fleet = None
        return self._put_part(kind, meta, None) if kind in PARTS else None

    def _shared(self, kind: Kind) -> dict[Name, Cron] | dict[Name, ControllerConfig] | dict[Name, Template]:
        return self._crons if kind is Kind.CRON else self._controllers if kind is Kind.CONFIG_MAP else self._templates


def _workflow_of(meta: Meta) -> Name | None:
    owner = meta.owner(Kind.WORKFLOW)
    name = owner.name if owner else meta.labels.get(keys.WORKFLOW)
    return (meta.namespace, name) if name else None


def _belongs(meta: Meta, workflow: Workflow) -> bool:
    """Names are reused, so a leftover of an earlier run must not speak for this one."""
    owner = meta.owner(Kind.WORKFLOW)
    return owner is None or not owner.uid or not workflow.meta.uid or owner.uid == workflow.meta.uid
