"""Diagnosing uploaded dumps, and making the dump of a run."""

from console import site
from console.server.limits import LARGEST_DUMP
from reconciler import Actor, RefloatError
from reconciler.cluster import dump_of, read_afresh
from reconciler.dumps import read_bytes
from reconciler.dumps.cases import take_stock, time_of
from reconciler.models import Workflow
from reconciler.rules import Diagnosis, diagnose_all
from reconciler.utils import clock


def diagnose_dumps(sources: list[tuple[str, bytes]], is_complete: bool) -> tuple[list[Diagnosis], list[str]]:
    """The stuck ones first, and what could not be read."""
    dumps = [read_bytes(data, name, max_bytes=LARGEST_DUMP) for name, data in sources]
    target = site.current().targets[0]
    now = time_of(dumps) or clock.now()
    inventory, problems = take_stock(dumps, target.settings, is_complete)
    return sorted(
        (diagnosis for diagnosis in diagnose_all(inventory, now, target.grace) if not diagnosis.case.workflow.problem),
        key=lambda diagnosis: not diagnosis.stuck,
    ), problems


def masked_dump(actor: Actor, row: Workflow) -> bytes:
    if why := site.current().why_out_of_reach(row):
        raise RefloatError(why)
    target = site.current().target_of(row.cluster)
    fresh = read_afresh(target.cluster, (row.namespace, row.name), target.settings, row.uid)
    return dump_of(target.timings.added_to(fresh), actor.at(row.cluster_id))
