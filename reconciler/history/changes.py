"""What a group's newest failure logged, and what changed since the last success before it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

import msgspec

from reconciler.argo import Difference, Side, differences
from reconciler.cluster import Cluster, ClusterError, TransientError
from reconciler.cluster.logs import ContainerLog
from reconciler.models import Failure, LogTail, Workflow, WorkflowBody, decompress

MOST_CHANGES = 20
_EXCERPT_LINES = 15
_LONGEST_LINE = 1000
_TRIED_FOR_A_LOG = 5


@dataclass(frozen=True)
class RunName:
    name: str
    uid: str


@dataclass(frozen=True)
class Comparison:
    """A group's newest failure beside the last success before it. These fields are the keys of its JSON."""

    last_success: RunName | None = None
    succeeded_at: datetime | None = None
    changes: list[Difference] = field(default_factory=list)
    is_cut: bool = False
    is_masked: bool = False  # so values could not be compared


@dataclass(frozen=True)
class Excerpt:
    run: RunName
    lines: list[str]


def comparison_for(key: str) -> Comparison:
    if not (failure := Failure.objects.filter(key=key).order_by("-failed_at").first()):
        return Comparison()
    successes = Workflow.objects.filter(series=failure.series, cluster=failure.cluster_id, phase="Succeeded")
    earlier = successes.filter(finished_at__lte=failure.time, erased_at=None).exclude(pk=failure.pk)
    if not (success := earlier.order_by("-finished_at").first()):
        return Comparison()
    good = _side(success.pk)
    bad = _side(failure.pk)
    found = list(islice(differences(good, bad, bad.workflow.nodes.get(failure.node_id)), MOST_CHANGES + 1))
    is_masked = good.workflow.status.is_masked or bad.workflow.status.is_masked
    return Comparison(
        RunName(success.name, success.uid),
        success.finished_at,
        found[:MOST_CHANGES],
        len(found) > MOST_CHANGES,
        is_masked,
    )


def excerpt_for(key: str, clusters: Mapping[int, Cluster]) -> Excerpt | None:
    """Return the last lines of the failed container, from the newest run whose pod is left or whose log was kept."""
    for failure in Failure.objects.filter(key=key).select_related("workflow").order_by("-failed_at")[:_TRIED_FOR_A_LOG]:
        if not (pod := _side(failure.pk).pods.get(failure.node_id)):
            continue
        container = pod.failure.name if pod.failure else "main"
        run = RunName(failure.workflow.name, failure.workflow.uid)
        if tail := LogTail.objects.filter(workflow=failure.pk, pod_uid=pod.meta.uid, container=container).first():
            return Excerpt(run, [text for _, text in msgspec.json.decode(decompress(tail.text))[-_EXCERPT_LINES:]])
        if failure.cluster_id in clusters and not failure.workflow.gone_at:
            log = ContainerLog(clusters[failure.cluster_id], failure.namespace, pod, container)
            try:
                return Excerpt(run, [line.text for line in log.read(_LONGEST_LINE, _EXCERPT_LINES)])
            except TransientError:
                break  # each further try could take as long
            except ClusterError:
                continue
    return None


def _side(workflow_id: int) -> Side:
    body = WorkflowBody.objects.get(workflow=workflow_id)
    return Side(body.parsed(), {pod.node_id: pod for pod in body.parsed_pods()})
