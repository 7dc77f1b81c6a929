"""Reading a cluster once, as a command does. Some states leave no time behind, so one reading cannot date them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from reconciler.argo import Kind, Workflow, meta_of
from reconciler.cluster.interface import Cluster
from reconciler.cluster.reading import Reading, read_all
from reconciler.rules import Diagnosis, Finding
from reconciler.utils import clock

SECONDS = 15  # Argo takes up a change after 10
_MOST_CHECKED = 50


def with_second_look(
    cluster: Cluster,
    reading: Reading,
    judge: Callable[[Reading], list[Diagnosis]],
    is_in_doubt: Callable[[Workflow, Finding], bool],
    progress: Callable[[str], None],
) -> tuple[Reading, list[Diagnosis]]:
    """An undated finding that is in doubt counts as stuck only if it has outlasted Argo's time to react."""

    def suspects(diagnosis: Diagnosis) -> list[Finding]:
        return [
            finding
            for finding in diagnosis.stuck
            if finding.is_undated and is_in_doubt(diagnosis.case.workflow, finding)
        ]

    diagnoses = judge(reading)
    if not (runs := [diagnosis.case.workflow for diagnosis in diagnoses if suspects(diagnosis)]):
        return reading, diagnoses
    progress("Looking again, since Argo may be about to move a run on")
    clock.sleep(SECONDS - (clock.now() - reading.began_at).total_seconds())
    if len(runs) <= _MOST_CHECKED and not any(_has_changed(cluster, run) for run in runs):
        return reading, diagnoses
    # A queue can move without a change to most runs in it, so one change casts doubt on all that share its cause.
    before = {
        (diagnosis.case.workflow.meta.uid, finding.cause): finding
        for diagnosis in diagnoses
        for finding in suspects(diagnosis)
    }
    reading = read_all(cluster, reading.namespaces, reading.inventory.settings, progress)
    diagnoses = judge(reading)
    after = {
        (diagnosis.case.workflow.meta.uid, finding.cause) for diagnosis in diagnoses for finding in suspects(diagnosis)
    }
    moved = {cause for (uid, cause), finding in before.items() if finding.is_shared and (uid, cause) not in after}
    lasting = {(uid, cause) for uid, cause in before if cause not in moved}
    return reading, [
        _held_back(
            diagnosis, [f for f in suspects(diagnosis) if (diagnosis.case.workflow.meta.uid, f.cause) not in lasting]
        )
        for diagnosis in diagnoses
    ]


def _has_changed(cluster: Cluster, workflow: Workflow) -> bool:
    raw = cluster.get(Kind.WORKFLOW, workflow.namespace, workflow.name)
    return raw is None or meta_of(raw).resource_version != workflow.meta.resource_version


def _held_back(diagnosis: Diagnosis, findings: Sequence[Finding]) -> Diagnosis:
    if not findings:
        return diagnosis
    # A consequence stands only beside its cause.
    stuck = [finding for finding in diagnosis.stuck if finding not in findings]
    stuck = stuck if any(not finding.is_consequence for finding in stuck) else []
    return replace(diagnosis, stuck=tuple(stuck), pending=(*findings, *diagnosis.pending))
