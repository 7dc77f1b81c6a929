"""The small chart of how long a run's template has lately taken, and how it ended."""

from dataclasses import dataclass
from datetime import timedelta
from statistics import median
from typing import Any

from console.graph.drawing import phase_class
from console.live.memo import Memo
from console.live.regions import Region, region
from reconciler import Actor
from reconciler.argo import BAD
from reconciler.models import Workflow
from reconciler.utils import format_duration

RUNS = 20
_TALLEST = 24
_SHORTEST = 2
_PITCH = 9

_drawn = Memo[Region](500)


@dataclass(frozen=True)
class Column:
    row: Workflow
    x: int
    height: int
    style: str
    duration: str
    has_failed: bool


def trend_of(row: Workflow, actor: Actor) -> Region:
    """It is drawn again only when one of its runs has changed."""
    source = {"template": row.template} if row.template else {"cron": row.cron}
    alike = Workflow.objects.visible_to(actor).filter(cluster=row.cluster_id, namespace=row.namespace, **source)
    latest = alike.filter(seconds__gte=0).order_by("-created_at", "-pk")[: RUNS if row.template or row.cron else 0]
    key = (row.uid, row.pk, *source.items(), *latest.values_list("uid", "revision"))
    return _drawn.get(key, lambda: region("trend", "workflow/trend.html", _chart(row, list(latest)[::-1])))


def _chart(row: Workflow, runs: list[Workflow]) -> dict[str, Any]:
    if runs in ([], [row]):
        return {}
    longest = max(1, *(run.seconds for run in runs))
    columns = [
        Column(
            run,
            index * _PITCH,
            max(_SHORTEST, round(_TALLEST * run.seconds / longest)),
            phase_class(run.phase),
            format_duration(timedelta(seconds=run.seconds)),
            run.phase in BAD,
        )
        for index, run in enumerate(runs)
    ]
    successes = [run.seconds for run in runs if run.phase == "Succeeded"]
    return {
        "row": row,
        "columns": columns,
        "width": len(runs) * _PITCH,
        "failed": sum(column.has_failed for column in columns),
        "median": format_duration(timedelta(seconds=median(successes))) if successes else "",
    }
