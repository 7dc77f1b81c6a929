"""Taking runs into the archive from elsewhere. Each call is one transaction, and safe to repeat."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from reconciler.argo import Pod
from reconciler.argo import workflow as argo
from reconciler.conf import Settings
from reconciler.mirror import storing
from reconciler.models import Workflow, WorkflowBody, decompress, exclusive
from reconciler.rules import archived_case, diagnose_archived
from reconciler.utils import clock, shortened

BATCH = 500
LARGEST_RUN = 64 * 1024 * 1024
MOST_NAMED = 1000
_NAME = re.compile(r"[^\x00-\x20/]{1,253}")


@dataclass(frozen=True)
class Arrival:
    workflow: argo.Workflow
    pods: Sequence[Pod] = ()
    mark: int | None = None  # tells one version of a row of Argo's archive from the next


@dataclass
class Tally:
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    too_old: int = 0
    other_records: int = 0  # of an export: incidents, actions and so on
    skipped: int = 0
    reasons: list[str] = field(default_factory=list)  # of the first MOST_NAMED that were skipped

    def skip(self, what: str, why: str) -> None:
        self.skipped += 1
        if len(self.reasons) < MOST_NAMED:
            self.reasons.append(f"{shortened(what, 400)}: {shortened(why)}")


def not_yet_taken(cluster_id: int, marks: Mapping[str, int]) -> list[str]:
    """Of these UIDs with their marks, at most a few thousand, those that an import has to fetch."""
    rows = Workflow.objects.filter(cluster=cluster_id, uid__in=[uid for uid in marks if "\0" not in uid])
    known = rows.values_list("uid", "import_mark", "gone_at", "erased_at")
    settled = {uid for uid, mark, gone_at, erased_at in known if mark == marks[uid] or not gone_at or erased_at}
    return [uid for uid in marks if uid not in settled]


def why_unfit(workflow: argo.Workflow) -> str:
    meta = workflow.meta
    if len(workflow.raw) > LARGEST_RUN:
        return f"it is larger than the limit of {LARGEST_RUN >> 20} MiB"
    if workflow.problem:
        return f"it is not a readable workflow ({workflow.problem})"
    for what, value in (("name", meta.name), ("namespace", meta.namespace), ("UID", meta.uid)):
        if not _NAME.fullmatch(value) or value in (".", "..") or (what == "UID" and len(value) > 128):
            return f"it has no valid {what}"
    return ""


def take_in(cluster_id: int, arrivals: Sequence[Arrival], settings: Settings, tally: Tally) -> None:
    """At most BATCH at a time, so that the console is never kept waiting."""
    prepare(cluster_id, arrivals, settings, tally)()


def prepare(cluster_id: int, arrivals: Iterable[Arrival], settings: Settings, tally: Tally) -> Callable[[], None]:
    """The part that needs no database. It returns the rest, and keeps no run in its parsed form."""
    now = clock.now()
    fresh = dict[str, storing.Record]()
    for arrival in arrivals:
        workflow = arrival.workflow
        uid = workflow.meta.uid
        if why := why_unfit(workflow):
            tally.skip(f"{workflow.full_name} ({uid})", why)
        elif settings.retention.is_past(workflow.status.phase, workflow.status.finished_at, now):
            tally.too_old += 1
        else:
            fresh[uid] = _record(Workflow(cluster_id=cluster_id, uid=uid), arrival, settings, now)
    return partial(_store, cluster_id, fresh, settings, tally)


def _store(cluster_id: int, fresh: dict[str, storing.Record], settings: Settings, tally: Tally) -> None:
    with exclusive():
        now = clock.now()
        for row in Workflow.objects.filter(cluster=cluster_id, uid__in=fresh):
            theirs = fresh.pop(row.uid)
            arrival = Arrival(theirs.body.parsed(), theirs.body.parsed_pods(), theirs.row.import_mark)
            if _improves_on(row, arrival.workflow):
                fresh[row.uid] = _record(row, arrival, settings, now)
                continue
            tally.unchanged += 1
            if row.gone_at and arrival.mark is not None:
                Workflow.objects.filter(pk=row.pk).update(import_mark=arrival.mark)
        updated = sum(entry.row.pk is not None for entry in fresh.values())
        if fresh:
            storing.save(list(fresh.values()), now)
    tally.added += len(fresh) - updated
    tally.updated += updated


def _improves_on(row: Workflow, theirs: argo.Workflow) -> bool:
    if not row.gone_at or row.amended_at or row.erased_at:
        return False
    if theirs.status.finished_at and (not row.finished_at or theirs.status.finished_at > row.finished_at):
        return True
    if theirs.status.finished_at != row.finished_at:
        return False
    ours = WorkflowBody.objects.get(workflow=row).parsed()
    if not ours.nodes_known or not theirs.nodes_known:
        return theirs.nodes_known
    return not row.finished_at and (theirs.last_step_at or row.created_at) > (ours.last_step_at or row.created_at)


def _record(row: Workflow, arrival: Arrival, settings: Settings, now: datetime) -> storing.Record:
    workflow = arrival.workflow
    earlier = storing.NO_PODS
    pods = arrival.pods
    if row.pk:
        body = WorkflowBody.objects.get(workflow=row)
        earlier = decompress(body.pods)
        pods = [*body.parsed_pods(), *pods]
    diagnosis = diagnose_archived(archived_case(workflow, pods, settings), now)
    origin = {
        "is_imported": True,
        "import_mark": arrival.mark,
        "gone_at": row.gone_at or now,
        "left_unseen": not workflow.is_terminal,
    }
    row.assign(storing.columns_of(diagnosis, now) | origin)
    return storing.Record.of(row, workflow.raw, storing.merged_pods(earlier, arrival.pods), workflow.meta.labels)
