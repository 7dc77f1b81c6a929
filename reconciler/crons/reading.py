"""Reading one CronWorkflow afresh, with its runs and all that is known of its ticks."""

from collections.abc import Iterable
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
    as_json,
    keys,
    parsed,
    scheduled_time_of,
    templates_named_by,
)
from reconciler.cluster import GoneError
from reconciler.cluster.lookups import unknown_if_refused
from reconciler.crons import recording, ticks
from reconciler.models import Action, CronWorkflow, Workflow, WorkflowBody
from reconciler.plans import Method
from reconciler.rules.crons import Hindrance
from reconciler.targets.target import Target

_MOST_BY_HAND = 50  # the learning of finished runs has marked the ticks of older ones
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
    stored = CronWorkflow.objects.filter(cluster=target.cluster_id, uid=cron.meta.uid)
    sees_templates = all(inventory.fleet.knows(kind, *template) for kind, template in templates_named_by(cron))
    # A reader who may not see templates must not take back what one who may has found.
    if sees_templates or cron.is_suspended or not stored.filter(hindrance=Hindrance.INVALID).exists():
        recording.record(target, [cron], inventory.fleet)
    row = stored.get()
    case = _with_ticks(CronCase(cron, inventory.fleet), row, map(scheduled_time_of, inventory.workflows.values()))
    ticks.mark_as_run(row, case.started)
    return FreshCron(case, row, cluster.now(), raw)


def _with_ticks(case: CronCase, row: CronWorkflow, scheduled: Iterable[datetime | None]) -> CronCase:
    past = ticks.past_ticks([row], ticks.MOST_KEPT)[row.pk]
    stored = Workflow.objects.filter(cron=row.name, cluster=row.cluster_id, namespace=row.namespace)
    names = list(stored.order_by("-created_at").values_list("name", flat=True)[:_MOST_RUNS])
    by_hand = stored.filter(name__in=[name for name in names if not _ticks_of([name])][:_MOST_BY_HAND])
    archived = (
        scheduled_time_of(body.parsed()) for body in WorkflowBody.objects.filter(workflow__in=by_hand).iterator(10)
    )
    created = []
    attempted = []
    for writes, ended_at in Action.objects.filter(cron=row).values_list("writes", "ended_at"):
        creations = [write for write in writes if write["method"] == Method.CREATE]
        created += [write["name"] for write in creations if write["result"] == "applied"]
        attempted += [(write["name"], ended_at) for write in creations if write["result"] == "unknown"]
    started = {tick.at for tick in past if not tick.lacks_a_run} | _ticks_of(names + created)
    started.update(filter(None, [*scheduled, *archived]))
    unsure = started | _ticks_of(name for name, _ in attempted)
    return replace(
        case,
        started=frozenset(started),
        backfilled=frozenset(name for name in created + [name for name, _ in attempted] if _ticks_of([name])),
        attempted=frozenset(_ticks_of(name for name, ended_at in attempted if not ended_at)),
        missed=frozenset(tick.at for tick in past if tick.state == "missed") - unsure,
        skipped=frozenset(tick.at for tick in past if tick.state == "skipped") - unsure,
    )


def _ticks_of(names: Iterable[str]) -> set[datetime]:
    endings = (name.rpartition("-")[2] for name in names)
    return {
        datetime.fromtimestamp(int(ending), UTC) for ending in endings if ending.isdecimal() and len(ending) in (9, 10)
    }
