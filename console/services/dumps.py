"""Diagnosing uploaded dumps, and making the dump of a run."""

from dataclasses import replace
from datetime import datetime

from console import site
from console.server.limits import LARGEST_DUMP
from reconciler import Actor, RefloatError
from reconciler.cli.files import Judgement, judge_dumps
from reconciler.cluster import dump_of, read_afresh
from reconciler.dumps import read_bytes
from reconciler.models import Workflow


def diagnose_dumps(sources: list[tuple[str, bytes]], is_complete: bool, at: datetime | None = None) -> Judgement:
    """Its diagnoses are those of the workflows that could be read, the stuck ones first."""
    dumps = [read_bytes(data, name, max_bytes=LARGEST_DUMP) for name, data in sources]
    target = site.current().targets[0]
    judged = judge_dumps(dumps, target.settings, is_complete, at, target.grace)
    readable = (diagnosis for diagnosis in judged.diagnoses if not diagnosis.case.workflow.problem)
    return replace(judged, diagnoses=sorted(readable, key=lambda diagnosis: not diagnosis.stuck))


def masked_dump(actor: Actor, row: Workflow) -> bytes:
    if why := site.current().why_out_of_reach(row):
        raise RefloatError(why)
    target = site.current().target_of(row.cluster)
    briefs = target.watched.briefs_for(row.namespace)
    fresh = read_afresh(target.cluster, (row.namespace, row.name), target.settings, row.uid, briefs)
    return dump_of(target.timings.added_to(fresh), actor.at(row.cluster_id))
