"""When a watcher must look at a workflow again although it has not changed."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from reconciler.argo import Case, Name, depends_on_other_runs, is_settled, needs_of
from reconciler.rules import Diagnosis, Grace, diagnose

_LOOK_AGAIN = timedelta(seconds=30)  # time alone, or a change in another run, can change a diagnosis
_CALM = timedelta(minutes=10)


class _Look(NamedTuple):
    at: datetime
    was_well: bool
    sources: tuple[str, str]  # its template and its cron


class NextLooks:
    def __init__(self, grace: Grace) -> None:
        self._grace = grace
        self._looks: dict[Name, _Look] = {}

    @property
    def unsettled(self) -> Collection[Name]:
        return self._looks.keys()

    def using(self, sources: Collection[str]) -> list[Name]:
        return [name for name, look in self._looks.items() if look.sources[0] in sources or look.sources[1] in sources]

    def due(self, now: datetime) -> tuple[list[Name], list[Name]]:
        """Those that were not well, and those that were."""
        due = [(name, look.was_well) for name, look in self._looks.items() if look.at <= now]
        return [name for name, was_well in due if not was_well], [name for name, was_well in due if was_well]

    def is_troubled(self, name: Name) -> bool:
        return name in self._looks and not self._looks[name].was_well

    def drop(self, name: Name) -> None:
        self._looks.pop(name, None)

    def note(self, diagnosis: Diagnosis, now: datetime) -> None:
        workflow = diagnosis.case.workflow
        name = (workflow.namespace, workflow.name)
        has_database = bool(diagnosis.case.fleet.settings.argo_database_url)
        awaits_nodes = workflow.is_offloaded and not workflow.nodes_known and has_database
        if diagnosis.matches or awaits_nodes or not is_settled(diagnosis.case):
            at = min(diagnosis.next_due or now + _LOOK_AGAIN, now + _LOOK_AGAIN)
            was_well = not (diagnosis.matches or diagnosis.warnings or awaits_nodes)
            self._looks[name] = _Look(at, was_well, (workflow.template_name, workflow.cron))
        else:
            self.drop(name)

    def put_off(self, name: Name, case: Case, now: datetime) -> bool:
        """A run that is well, waits on nothing else, and would still be well later is left alone until then."""
        look = self._looks.get(name)
        if not (look and look.was_well) or depends_on_other_runs(case):
            return False
        if any(not need.is_for_settings for need in needs_of(case)):
            return False
        later = diagnose(case, now + _CALM, self._grace)
        if later.matches or later.warnings:
            return False
        self._looks[name] = look._replace(at=now + _CALM)
        return True
