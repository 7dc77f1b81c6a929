"""Following one workflow to its end. It needs no database, and no right but get and watch on workflows."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from enum import IntEnum

from reconciler.argo import Kind, Workflow
from reconciler.cluster.errors import BrokenWatchError, ClusterError, ExpiredError, TransientError
from reconciler.cluster.interface import Cluster
from reconciler.cluster.reading import FreshCase, read_case
from reconciler.conf import Settings
from reconciler.rules import diagnose
from reconciler.utils import clock, format_duration

OUTAGE_SECONDS = 120
_LOOK_EVERY = timedelta(seconds=15)  # a stuck run sends no event


class Ending(IntEnum):
    """The values are the exit statuses of `refloat wait`."""

    SUCCEEDED = 0
    FAILED = 1
    UNSEEN = 2
    STUCK = 3
    TIMED_OUT = 4


@dataclass(frozen=True)
class Verdict:
    ending: Ending
    lines: tuple[str, ...]


def wait_for(
    cluster: Cluster, first: FreshCase, settings: Settings, stuck_for: timedelta, overrides_grace: bool
) -> Verdict:
    workflow = first.case.workflow
    fresh = first
    seen_at = clock.monotonic()
    while True:
        if verdict := _ended(fresh.case.workflow):
            return verdict
        diagnosis = diagnose(fresh.case, fresh.now, stuck_for if overrides_grace else None)
        for finding in diagnosis.stuck:
            if overrides_grace or fresh.now - finding.since >= stuck_for:
                why = (finding.summary, *(fact.text for fact in finding.evidence))
                return stuck(workflow.full_name, fresh.now - finding.since, finding.kind, finding.certainty, why)
        pause = min(_LOOK_EVERY, diagnosis.next_due - fresh.now) if diagnosis.next_due else _LOOK_EVERY
        try:
            if verdict := _watch(cluster, workflow, pause):
                return verdict
            latest = read_case(cluster, (workflow.namespace, workflow.name), settings)
        except TransientError:
            if clock.monotonic() - seen_at > OUTAGE_SECONDS:
                raise
            clock.sleep(2)
            continue
        if latest is None or latest.case.workflow.meta.uid != workflow.meta.uid:
            return deleted(workflow.full_name)
        fresh = latest
        seen_at = clock.monotonic()


def _watch(cluster: Cluster, workflow: Workflow, length: timedelta) -> Verdict | None:
    """Events, not polling, so that a run which its TTL deletes at once is still seen to succeed."""
    began = clock.monotonic()
    seconds = max(1, round(length.total_seconds()))
    with suppress(BrokenWatchError, ExpiredError):
        # From version 0 the server starts with the object as it has it now, so no history is needed.
        for event in cluster.watch(Kind.WORKFLOW, workflow.namespace, "0", name=workflow.name, seconds=seconds):
            if event.type in ("ADDED", "MODIFIED", "DELETED"):
                current = Workflow.parse(event.raw)
                if current.meta.uid != workflow.meta.uid:
                    break
                if verdict := _ended(current) or (deleted(workflow.full_name) if event.type == "DELETED" else None):
                    return verdict
    clock.sleep(began + 1 - clock.monotonic())
    return None


def _ended(workflow: Workflow) -> Verdict | None:
    status = workflow.status
    if workflow.problem:
        raise ClusterError(f"{workflow.full_name} cannot be read ({workflow.problem}); look at it with kubectl.")
    if workflow.is_terminal:
        return finished(workflow.full_name, status.phase, status.message)
    return deleted(workflow.full_name) if workflow.is_deleting or workflow.is_gone else None


def stuck(name: str, age: timedelta, kind: str, certainty: str, why: Iterable[str]) -> Verdict:
    headline = f"{name} has been stuck for {format_duration(age)} ({kind}, {certainty})"
    return Verdict(Ending.STUCK, (headline, *(f"  {line}" for line in why)))


def finished(name: str, phase: str, message: str) -> Verdict:
    line = f"{name} {phase}" + (f": {message}" if message else "")
    return Verdict(Ending.SUCCEEDED if phase == "Succeeded" else Ending.FAILED, (line,))


def deleted(name: str) -> Verdict:
    return Verdict(Ending.FAILED, (f"{name} was deleted before it ended",))
