"""Looking for a running step's signs of life. What is refused or absent stays unknown."""

import re
from contextlib import suppress
from datetime import datetime

import msgspec

from reconciler.argo import Activity, Dated, Kind, TimedStep, UnreadableError, decode, mapping, mappings, text
from reconciler.cluster.errors import ClusterError
from reconciler.cluster.interface import Cluster
from reconciler.cluster.logs import ContainerLog

_MILLICORES = {"n": 1e-6, "u": 1e-3, "m": 1, "": 1000}


def read_activity(cluster: Cluster, step: TimedStep) -> Activity:
    namespace = step.pod.meta.namespace
    is_log_read = False
    logged_at = progressed_at = millicores = None
    with suppress(ClusterError, ValueError):
        lines = list(ContainerLog(cluster, namespace, step.pod, step.container).read(longest_line=100, last_lines=1))
        logged_at = datetime.fromisoformat(lines[-1].stamp) if lines else None
        is_log_read = True
    with suppress(ClusterError, msgspec.DecodeError):
        millicores = _millicores(cluster.pod_metrics(namespace, step.pod.meta.name), step.container)
    with suppress(ClusterError, UnreadableError):
        # The executor writes each new progress to the task result, and nothing else while the step runs.
        if step.node.progress not in ("", "0/1") and (raw := cluster.get(Kind.TASK_RESULT, namespace, step.node.id)):
            progressed_at = decode(raw, Dated).last_written_at
    return Activity(cluster.now(), is_log_read, logged_at, progressed_at, millicores)


def _millicores(raw: bytes, container: str) -> int | None:
    for entry in mappings(mapping(msgspec.json.decode(raw)).get("containers")):
        used = re.fullmatch(r"(\d{1,18}(?:\.\d+)?)([num]?)", text(mapping(entry, "usage").get("cpu")), re.ASCII)
        if used and entry.get("name") == container:
            return round(float(used[1]) * _MILLICORES[used[2]])
    return None
