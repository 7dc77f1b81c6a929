"""Finding a step's pod, and its log as a file."""

from contextlib import closing
from datetime import datetime, timedelta

from django.http import Http404, HttpResponse

from console import site
from console.services import downloads, runs
from reconciler import Actor
from reconciler.argo import Pod
from reconciler.audit import auditing
from reconciler.cluster import ClusterError, ContainerLog, Line, NotFoundError, NotStartedError
from reconciler.mirror.log_tails import kept_lines
from reconciler.models import Workflow
from reconciler.policy.authority import NotAllowedError
from reconciler.utils import format_duration

DOWNLOAD_BYTES = 20_000_000


_PROMPT_START = timedelta(seconds=3)


NO_LOGS = "Kubernetes does not let you read logs in this namespace; ask for `get` on `pods/log`."


def log_file(row: Workflow, pod: Pod, container: str) -> HttpResponse:
    body = bytearray()
    try:
        if why_unreadable(row):
            raise NotFoundError("This console cannot reach that pod.")
        with closing(container_log(row, pod, container).read(DOWNLOAD_BYTES)) as lines:
            for line in lines:
                body += b"" if body else _about_rotation(pod, container, line).encode()
                body += f"{line.text}\n".encode()
                if len(body) > DOWNLOAD_BYTES:
                    whole = body[:DOWNLOAD_BYTES].decode(errors="ignore")
                    body[:] = f"{whole}\n[Refloat cut this log after its first {DOWNLOAD_BYTES:,} bytes.]\n".encode()
                    break
    except ClusterError as error:
        if (kept := kept_lines(row, pod, container)) is None:
            if isinstance(error, NotStartedError):
                raise NotFoundError("The container has not started.") from None
            raise
        texts = ["[Only the last lines, which Refloat kept when the pod failed.]", *(line.text for line in kept)]
        body[:] = "".join(f"{text}\n" for text in texts).encode()
    return downloads.attachment(f"{pod.meta.name}-{container}.log", bytes(body), "text/plain; charset=utf-8")


def _about_rotation(pod: Pod, container: str, first: Line) -> str:
    """The kubelet serves only a log's newest file, and a late first line is the only sign of an earlier one."""
    started_at = known.started_at if (known := pod.container(container)) else None
    delay = datetime.fromisoformat(first.stamp) - started_at if started_at else timedelta()
    if delay < _PROMPT_START:
        return ""
    return (
        f"[This log begins {format_duration(delay)} after the container started. "
        "If it wrote anything before, its node has rotated that away.]\n"
    )


def find_pod(actor: Actor, row: Workflow, pod_uid: str, container: str) -> Pod:
    """For its log."""
    if not actor.at(row.cluster_id).reads_logs(row.namespace):
        auditing.refused(actor, "read-log", NO_LOGS, auditing.Place.of(row))
        raise NotAllowedError(NO_LOGS)
    pod = next((pod for pod in runs.load_run(row).pods.values() if pod.meta.uid == pod_uid), None)
    if pod is None or pod.container(container) is None:
        raise Http404
    return pod


def container_log(row: Workflow, pod: Pod, container: str) -> ContainerLog:
    return ContainerLog(site.current().target_of(row.cluster).cluster, row.namespace, pod, container)


def why_unreadable(row: Workflow) -> str:
    here = site.current()
    return "demo" if here.is_demo else "elsewhere" if row.cluster_id not in here.cluster_ids else ""
