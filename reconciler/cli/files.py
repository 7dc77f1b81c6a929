"""Judging what files hold. `refloat diagnose`, the Inspect page and the API all do it here, so that they agree."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from reconciler import RefloatError
from reconciler.argo import CronCase, Kind
from reconciler.cli.report import Report, notes_on_nodes
from reconciler.conf import Settings
from reconciler.dumps import Dump
from reconciler.dumps.cases import take_stock, time_of
from reconciler.rules import Diagnosis, Grace, diagnose_all
from reconciler.utils import clock


@dataclass(frozen=True)
class Judgement:
    report: Report
    diagnoses: list[Diagnosis]
    problems: list[str]  # what could not be read; these begin the report's notes
    is_dated: bool  # the files, or whoever asks, gave the time


def judge_dumps(
    dumps: Sequence[Dump],
    settings: Settings,
    is_complete: bool,
    at: datetime | None,
    grace: Grace,
    namespaces: Collection[str] = (),
) -> Judgement:
    inventory, problems = take_stock(dumps, settings, is_complete)
    given = at or time_of(dumps)
    now = given or clock.now()
    diagnoses = [
        diagnosis
        for diagnosis in diagnose_all(inventory, now, grace)
        if not namespaces or diagnosis.case.workflow.namespace in namespaces
    ]
    crons = [
        CronCase(cron, inventory.fleet, is_current=False)
        for cron in inventory.fleet.crons.values()
        if not namespaces or cron.meta.namespace in namespaces
    ]
    if not diagnoses and not crons and not problems:
        raise RefloatError(f"The files hold no workflow in namespace {', '.join(namespaces)}; leave out -n.")
    cases = [diagnosis.case for diagnosis in diagnoses]
    way_out = "Set REFLOAT_ARGO_DATABASE_URL, and make the file with `refloat dump`."
    notes = [*problems, *notes_on_nodes((case.workflow for case in cases), lambda _: way_out)]
    if any(not case.workflow.is_completed and not case.knows(Kind.POD) and not case.pods for case in cases):
        notes.append(
            "The files hold no pods for an unfinished workflow, so some causes cannot be ruled out; add the output of "
            "`kubectl get pods,workflowtaskresults,events -o yaml`, or pass --complete if there are none."
        )
    return Judgement(Report.of(now, notes, diagnoses, crons, grace), diagnoses, problems, given is not None)
