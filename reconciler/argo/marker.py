"""The item that makes a dump a whole Case: when it was read, what was listed, and the other runs in brief."""

from collections.abc import Callable

import msgspec

from reconciler.argo.case import Case
from reconciler.argo.fleet import Name, Need
from reconciler.argo.inventory import Inventory
from reconciler.argo.kinds import Kind
from reconciler.argo.runs import Run
from reconciler.argo.types import Time

KIND = "RefloatDump"
FORMAT = 1


class Marker(msgspec.Struct, frozen=True, rename="camel", tag=KIND, tag_field="kind"):
    format: int
    metadata: dict[str, str]  # the workflow's namespace and name
    captured_at: Time
    is_masked: bool = False
    listed: list[tuple[Kind, str]] = []  # of these, what the dump leaves out does not exist
    looked_up: list[tuple[Kind, str, str]] = []
    runs: list[Run] = []

    @classmethod
    def of(cls, case: Case, now: Time, sees: Callable[[str], bool] = lambda _: True) -> "Marker":
        fleet, workflow = case.fleet, case.workflow
        others = [run for run in fleet.runs.values() if run.uid != workflow.meta.uid]
        listed = set(fleet.listed)
        if (Kind.WORKFLOW, "") in listed and not all(sees(run.namespace) for run in others):
            listed = listed - {(Kind.WORKFLOW, "")} | {(Kind.WORKFLOW, workflow.namespace)}
        return cls(
            FORMAT,
            {"namespace": workflow.namespace, "name": workflow.name},
            now,
            listed=sorted(listed),
            looked_up=sorted((kind, place, name) for kind, place, name in fleet.answered if not place or sees(place)),
            runs=[run for run in others if sees(run.namespace)],
        )

    @property
    def subject(self) -> Name:
        return self.metadata.get("namespace", ""), self.metadata.get("name", "")

    def apply_to(self, inventory: Inventory, is_alone: bool) -> None:
        """What was listed holds for this workflow only, so it does not count when the files have others."""
        for need in self.looked_up:
            inventory.answer(Need(*need), [], self.captured_at)
        for run in self.runs:
            inventory.put_run(run)
        for kind, namespace in self.listed if is_alone else ():
            inventory.set_listed(kind, namespace)
