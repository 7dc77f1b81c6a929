"""Reading one CronWorkflow afresh, with its runs and all that is known of its ticks."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

import msgspec

from reconciler import RefloatError
from reconciler.argo import (
    FORMAT,
    CronCase,
    Inventory,
    Json,
    Kind,
    Marker,
    Name,
    Need,
    Time,
    as_json,
    keys,
    parsed,
    templates_named_by,
)
from reconciler.cluster import GoneError
from reconciler.cluster.lookups import unknown_if_refused
from reconciler.crons import recording, ticks
from reconciler.models import Action, CronWorkflow, Workflow
from reconciler.plans import Method
from reconciler.targets.target import Target

_MOST_RUNS = 5000  # an older tick counts as one that may have had a run


@dataclass(frozen=True)
class FreshCron:
    case: CronCase
    row: CronWorkflow
    now: datetime
    raw: bytes

    def as_list(self) -> Json:
        marker = Marker(FORMAT, {"namespace": self.row.namespace}, self.now)
        item = {"apiVersion": Kind.CRON.api_version, "kind": Kind.CRON} | msgspec.json.decode(self.raw)
        return {"apiVersion": "v1", "kind": "List", "items": [as_json(marker), item]}


def read_cron(target: Target, name: Name, uid: str = "") -> FreshCron:
    """It also stores the cron and its latest ticks. With `uid`, a later one of the same name does not count."""
    cluster = target.cluster
    inventory = Inventory(target.settings)
    if raw := cluster.get(Kind.CRON, *name):
        inventory.put(Kind.CRON, raw)
    if problem := inventory.unreadable.get((Kind.CRON, name)):
        raise RefloatError(f"CronWorkflow {'/'.join(name)} cannot be read ({problem}); look at it with kubectl.")
    cron = inventory.fleet.crons.get(name)
    if not (raw and cron and uid in ("", cron.meta.uid)):
        raise GoneError(f"There is no CronWorkflow {'/'.join(name)} in cluster {cluster.identity.name} now.")
    for workflow in cluster.list(
        Kind.WORKFLOW, name[0], f"{keys.CRON}={name[1]}", partial(parsed, Kind.WORKFLOW)
    ).items:
        inventory.put(Kind.WORKFLOW, workflow)
    for kind, template in templates_named_by(cron):
        with unknown_if_refused():
            for found in filter(None, [cluster.get(kind, *template)]):
                inventory.put(kind, found)
            inventory.answer(Need(kind, *template), [], cluster.now())
    recording.record(target, [cron], inventory.fleet)
    row = CronWorkflow.objects.get(cluster=target.cluster_id, uid=cron.meta.uid)
    # One that was submitted by hand for a tick has another name, but says which tick it is for.
    by_hand = (run.meta.annotations.get(keys.SCHEDULED_TIME, "") for run in inventory.workflows.values())
    case = _with_ticks(CronCase(cron, inventory.fleet), row, by_hand)
    ticks.mark_as_run(row, case.started)
    return FreshCron(case, row, cluster.now(), raw)


def _with_ticks(case: CronCase, row: CronWorkflow, scheduled: Iterable[str]) -> CronCase:
    past = ticks.past_ticks([row], ticks.MOST_KEPT)[row.pk]
    stored = Workflow.objects.filter(cron=row.name, cluster=row.cluster_id, namespace=row.namespace)
    names = list(stored.order_by("-created_at").values_list("name", flat=True)[:_MOST_RUNS])
    attempted = []
    for writes, ended_at in Action.objects.filter(cron=row).values_list("writes", "ended_at"):
        creations = [write for write in writes if write["method"] == Method.CREATE]
        names += [write["name"] for write in creations if write["result"] == "applied"]
        attempted += [(write["name"], ended_at) for write in creations if write["result"] == "unknown"]
    started = {tick.at for tick in past if not tick.lacks_a_run} | _ticks_of(names)
    for time in scheduled:
        with suppress(msgspec.ValidationError):
            started.add(msgspec.convert(time, Time))
    unsure = started | _ticks_of(name for name, _ in attempted)
    return replace(
        case,
        started=frozenset(started),
        attempted=frozenset(_ticks_of(name for name, ended_at in attempted if not ended_at)),
        missed=frozenset(tick.at for tick in past if tick.state == "missed") - unsure,
        skipped=frozenset(tick.at for tick in past if tick.state == "skipped") - unsure,
    )


def _ticks_of(names: Iterable[str]) -> set[datetime]:
    endings = (name.rpartition("-")[2] for name in names)
    return {
        datetime.fromtimestamp(int(ending), UTC) for ending in endings if ending.isdecimal() and len(ending) in (9, 10)
    }
