"""The item that makes a dump a whole Case: when it was read, what was listed, and the other runs in brief."""

from collections.abc import Callable
from dataclasses import fields, replace
from datetime import datetime
from typing import TypeVar

import msgspec

from reconciler.argo.case import Case
from reconciler.argo.fleet.claims import LockWait
from reconciler.argo.fleet.fleet import Name, Need
from reconciler.argo.fleet.runs import Run
from reconciler.argo.objects import Json, Kind, Time, Timed, bounded
from reconciler.argo.snapshot.inventory import Inventory
from reconciler.argo.timing.timing import Timing

KIND = "RefloatDump"
FORMAT = 1

_Dated = TypeVar("_Dated", Run, LockWait)


class Marker(Timed, frozen=True, rename="camel", tag=KIND, tag_field="kind"):
    format: int
    metadata: dict[str, str]  # the workflow's namespace and name
    captured_at: Time
    is_masked: bool = False
    listed: list[tuple[Kind, str]] = []  # of these, what the dump leaves out does not exist
    looked_up: list[tuple[Kind, str, str]] = []
    runs: list[Run] = []
    timing: Timing = Timing()

    @classmethod
    def of(cls, case: Case, now: Time) -> "Marker":
        return cls(
            FORMAT,
            {"namespace": case.workflow.namespace, "name": case.workflow.name},
            now,
            listed=sorted(case.fleet.listed),
            looked_up=sorted((kind, place, name) for kind, place, name in case.fleet.answered),
            runs=[run for run in case.fleet.runs.values() if run.uid != case.workflow.meta.uid],
            timing=case.timing,
        )

    def narrowed(self, sees: Callable[[str], bool]) -> "Marker":
        """What is left out becomes unknown, and not absent."""
        seen = set(filter(sees, {run.namespace for run in self.runs}))
        runs = [run for run in self.runs if run.namespace in seen]
        listed = set(self.listed)
        if (Kind.WORKFLOW, "") in listed and len(runs) < len(self.runs):
            listed = listed - {(Kind.WORKFLOW, "")} | {(Kind.WORKFLOW, self.subject[0])}
        looked_up = [need for need in self.looked_up if is_shown(need[0], need[1], sees)]
        return msgspec.structs.replace(self, listed=sorted(listed), looked_up=looked_up, runs=runs)

    @property
    def subject(self) -> Name:
        return self.metadata.get("namespace", ""), self.metadata.get("name", "")

    def apply_to(self, inventory: Inventory, is_alone: bool) -> None:
        """What was listed holds for this workflow only, so it does not count when the files have others."""
        inventory.timings[self.subject] = self.timing
        for need in self.looked_up:
            inventory.answer(Need(*need), [], self.captured_at)
        inventory.put_runs(
            replace(_with_bounded_times(run), waits=tuple(map(_with_bounded_times, run.waits))) for run in self.runs
        )
        for kind, namespace in self.listed if is_alone else ():
            inventory.set_listed(kind, namespace)


def is_shown(kind: str, namespace: str, sees: Callable[[str], bool]) -> bool:
    """A run's cluster template and its own Namespace concern all who see the run. A Node does not."""
    return kind in (Kind.CLUSTER_TEMPLATE, Kind.NAMESPACE) or sees(namespace)


def _with_bounded_times(record: _Dated) -> _Dated:
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    times: Json = {name: bounded(value) for name, value in values.items() if isinstance(value, datetime)}
    return replace(record, **times)
