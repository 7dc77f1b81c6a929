"""One pass over a cluster, as cron runs it."""

from collections.abc import Callable
from concurrent.futures import wait
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial

from reconciler import Door
from reconciler.actions.takeover import settle_abandoned
from reconciler.argo import Kind, series_of
from reconciler.argo import workflow as argo
from reconciler.automation.repairs import Repairs, repair_due
from reconciler.automation.supervision import announce_repairs, leading_of, supervise
from reconciler.bulk import batches
from reconciler.cluster import Cluster, ClusterError, Reading, read_run, with_second_look
from reconciler.cluster.changed import LONG_AGO
from reconciler.crons import recording
from reconciler.history import learning
from reconciler.incidents import failing
from reconciler.mirror import mirror, orphans
from reconciler.mirror.log_tails import TailKeeper
from reconciler.models import Action, Coverage, Incident, Workflow, WorkflowBody
from reconciler.rules import Diagnosis, Finding, diagnose, diagnose_all
from reconciler.targets.target import Target
from reconciler.utils import clock

_SECONDS_FOR_LOGS = 30  # the next pass takes up what is left of either
_SECONDS_FOR_LEARNING = 5


@dataclass
class Pass:
    reading: Reading
    diagnoses: list[Diagnosis]  # as things stand after the repairs
    repairs: Repairs = field(default_factory=Repairs)
    incidents: list[Incident] = field(default_factory=list)  # the leading ones


def runs_at_rest(cluster: Cluster) -> dict[str, str]:
    """By UID, the resourceVersion of each stored run that finished long ago, and of which nothing was to be said."""
    rows = Workflow.objects.filter(cluster__key=cluster.identity.key, finished_at__lt=clock.now() - LONG_AGO).live()
    return dict(rows.filter(stuck_kind="", warnings__isnull=True).values_list("uid", "resource_version"))


def run_pass(target: Target, reading: Reading, most_repairs: int, progress: Callable[[str], None]) -> Pass:
    def is_news(workflow: argo.Workflow, finding: Finding) -> bool:
        return not isinstance(target.grace, timedelta) and (workflow.meta.uid, finding.kind) not in known

    known = set(Incident.objects.open().filter(cluster=target.cluster_id).values_list("workflow__uid", "kind"))
    progress("Learning from finished runs")
    _learn_from(target, reading)
    reading, diagnoses = with_second_look(target.cluster, reading, partial(_judge, target), is_news, progress)
    if most_repairs:
        announce_repairs(target, is_daemon=False)
    progress("Storing workflows")
    for namespace in target.namespaces:
        _mirror(target, namespace, reading, diagnoses)
    learning.learn(_SECONDS_FOR_LEARNING)
    failing.review(target)
    batches.end_abandoned()
    resumed = settle_abandoned(target, bool(most_repairs), resumes=set(Door) if most_repairs else (), stays=False)
    with closing(TailKeeper(target)) as tails:
        tails.offer(diagnosis.case for diagnosis in diagnoses)
        done = _repair(target, reading, diagnoses, most_repairs, progress) if most_repairs else Pass(reading, diagnoses)
        wait([running.ended for running in resumed])
        supervise(target)
        done.incidents = list(leading_of(target))
        tails.wait(_SECONDS_FOR_LOGS)
    return done


def _learn_from(target: Target, reading: Reading) -> None:
    """Store the successes that are news before anything is judged, so that even a first pass has baselines."""
    stored = Workflow.objects.filter(cluster=target.cluster_id, phase="Succeeded").live()
    known = set(stored.values_list("uid", flat=True))
    workflows = reading.inventory.workflows.values()
    running = {series_of(workflow) for workflow in workflows if not workflow.is_terminal}
    successes = (workflow for workflow in workflows if workflow.status.phase == "Succeeded" and workflow.is_over)
    news = [run.key for run in successes if run.meta.uid not in known and series_of(run) in running]
    now = target.cluster.now()
    diagnoses = [diagnose(reading.inventory.case(name), now, target.grace) for name in news]
    mirror.record(target.cluster_id, [diagnosis for diagnosis in diagnoses if not diagnosis.matches], reading.began_at)
    learning.learn(_SECONDS_FOR_LEARNING)
    target.timings.refresh_baselines()


def _judge(target: Target, reading: Reading) -> list[Diagnosis]:
    target.timings.fill(reading.inventory)
    now = target.cluster.now()
    diagnoses = diagnose_all(reading.inventory, now, target.grace)
    return [
        diagnose(replace(diagnosis.case, resumed_at=now), now, target.grace)
        if _was_just_resumed(target, diagnosis)
        else diagnosis
        for diagnosis in diagnoses
    ]


def _was_just_resumed(target: Target, diagnosis: Diagnosis) -> bool:
    """It stands still, and was suspended when it was last stored."""
    workflow = diagnosis.case.workflow
    if not any(finding.is_undated for finding in diagnosis.stuck) or workflow.spec.get("suspend") is True:
        return False
    body = WorkflowBody.objects.filter(workflow__cluster=target.cluster_id, workflow__uid=workflow.meta.uid).first()
    return body is not None and body.parsed().spec.get("suspend") is True


def _repair(
    target: Target, reading: Reading, diagnoses: list[Diagnosis], most_repairs: int, progress: Callable[[str], None]
) -> Pass:
    progress("Repairing, and waiting to see it work")
    stuck = {diagnosis.case.workflow.meta.uid for diagnosis in diagnoses if diagnosis.stuck}
    repairs = repair_due(target, most_repairs, stuck)
    acted_on = _await_others(target, reading, stuck)
    after = (
        _again(target, diagnosis) if diagnosis.case.workflow.meta.uid in acted_on else diagnosis
        for diagnosis in diagnoses
    )
    return Pass(reading, [diagnosis for diagnosis in after if diagnosis], repairs)


def _mirror(target: Target, namespace: str, reading: Reading, diagnoses: list[Diagnosis]) -> None:
    within = [diagnosis for diagnosis in diagnoses if namespace in ("", diagnosis.case.workflow.namespace)]
    if Coverage.objects.of(target.cluster_id, namespace).watched().filter(problem="").exists():
        # A watcher keeps the mirror. Its grace period may be longer, so the incidents are still this pass's to open.
        mirror.record(target.cluster_id, [diagnosis for diagnosis in within if diagnosis.stuck], reading.began_at)
        return
    present = {run.uid for run in reading.inventory.fleet.runs.values()}
    mirror.mark_missing(target.cluster_id, namespace, present, reading.began_at)
    mirror.record(target.cluster_id, within, reading.began_at)
    if Kind.POD not in reading.gaps:
        orphans.clear(target.cluster_id, namespace, but={diagnosis.case.workflow.meta.uid for diagnosis in within})
    recording.record_all(target, namespace, reading.inventory.fleet, reading.began_at)
    coverage = Coverage.objects.filter(pk=target.coverage(namespace).pk)
    coverage.update(fresh_at=reading.began_at, problem="", gaps=reading.gaps)


def _await_others(target: Target, reading: Reading, stuck: set[str]) -> set[str]:
    """The stuck workflows that any process has acted on, once it is done. An overlapping pass may have been first."""
    deadline = clock.monotonic() + target.settings.verify_timeout.total_seconds()
    actions = Action.objects.filter(cluster=target.cluster_id)
    while clock.monotonic() < deadline:
        busy = actions.under_way().filter(claimed_until__gt=clock.now()).values_list("workflow__uid", flat=True)
        if stuck.isdisjoint(busy):
            break
        clock.sleep(0.5)
    return stuck.intersection(actions.filter(ended_at__gte=reading.began_at).values_list("workflow__uid", flat=True))


def _again(target: Target, before: Diagnosis) -> Diagnosis | None:
    workflow = before.case.workflow
    try:
        fresh = read_run(target.cluster, (workflow.namespace, workflow.name), workflow.meta.uid, target.settings)
    except ClusterError:
        return before
    return diagnose(target.timings.added_to(fresh).case, fresh.now, target.grace) if fresh else None
