"""As much of the API's answers as commands read, and finding a run or a CronWorkflow by its name."""

from collections.abc import Callable
from datetime import datetime
from typing import TypeVar
from urllib.parse import quote

import msgspec

from reconciler import RefloatError
from reconciler.actions.previews import Preview
from reconciler.argo import Name
from reconciler.bulk.summary import Summary
from reconciler.client.console import Console, ConsoleError
from reconciler.crons.summaries import CronSummary
from reconciler.utils import clock, listed

T = TypeVar("T")

POLL_SECONDS = 0.5
_OUTAGE_SECONDS = 120
_MIRRORED_WITHIN_SECONDS = 3  # a run that was submitted a moment ago is not in the console yet


class Subject(msgspec.Struct):
    cluster: str
    namespace: str
    name: str
    uid: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class Run(Subject):
    phase: str
    message: str
    is_deleting: bool
    gone_at: datetime | None
    stuck_kind: str
    problem: str

    @property
    def path(self) -> str:
        return f"/workflows/{quote(self.uid, safe='')}"


class Finding(msgspec.Struct):
    kind: str
    certainty: str
    since: datetime
    summary: str
    evidence: list[str]


class Findings(msgspec.Struct):
    findings: list[Finding]
    warnings: list[Finding]


class Action(msgspec.Struct):
    id: int
    follows: int | None
    outcome: str
    detail: str
    preview: Preview


class Batch(msgspec.Struct):
    id: int
    cluster: str
    size: int
    counts: dict[str, int]
    ended_at: datetime | None


class BatchPreview(Batch):
    preview: Summary


class BatchItem(msgspec.Struct):
    workflow: Subject
    outcome: str
    detail: str
    follow_up_failed: bool


def run_named(console: Console, name: Name, cluster: str | None, uid: str = "") -> Run:
    """Return the one in the cluster, or else the newest in the archive."""
    deadline = clock.monotonic() + _MIRRORED_WITHIN_SECONDS
    while True:
        runs = console.each("/workflows", Run, namespace=name[0], name=name[1], cluster=cluster)
        if found := [run for run in runs if uid in ("", run.uid)]:
            live = [run for run in found if not run.gone_at] or found
            _require_one_cluster(name, {run.cluster for run in live})
            return live[0]
        if clock.monotonic() > deadline:
            raise RefloatError(
                f"The console has no workflow {'/'.join(name)} that you may see; check the name and the namespace."
            )
        clock.sleep(POLL_SECONDS)


def cron_named(console: Console, name: Name, cluster: str | None) -> CronSummary:
    crons = console.each("/crons", CronSummary, q="/".join(name))
    found = [cron for cron in crons if (cron.namespace, cron.name) == name and cluster in (None, cron.cluster)]
    if not found:
        raise RefloatError(f"The console has no CronWorkflow {'/'.join(name)} that you may see.")
    _require_one_cluster(name, {cron.cluster for cron in found})
    return found[0]


def polled(read: Callable[[], T], is_done: Callable[[T], object], seconds: float = POLL_SECONDS) -> T:
    """Read until it is done. What runs in the console goes on through a restart, so that is waited out."""
    answered_at = clock.monotonic()
    while True:
        try:
            if is_done(answer := read()):
                return answer
            answered_at = clock.monotonic()
        except ConsoleError as error:
            if not error.may_pass or clock.monotonic() - answered_at > _OUTAGE_SECONDS:
                raise
        clock.sleep(seconds)


def _require_one_cluster(name: Name, clusters: set[str]) -> None:
    if len(clusters) > 1:
        raise RefloatError(f"There is a {'/'.join(name)} in {listed(sorted(clusters))}; choose one with --context.")
