"""Keeping the last lines of failed pods, on threads of their own so that the mirror never waits for a node."""

import logging
import queue
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import msgspec
from django.db import connection

from reconciler.argo import Case, Pod
from reconciler.cluster import (
    LONGEST_LINE,
    ClusterError,
    ContainerLog,
    Line,
    NotFoundError,
    NotStartedError,
    TransientError,
)
from reconciler.models import LogTail, Workflow, compress, decompress
from reconciler.targets.target import Target
from reconciler.utils import clock

log = logging.getLogger(__name__)

MOST_BYTES = 256_000  # of each container
_THREADS = 4
_TRIES = 3
_RETRY_SECONDS = 10
_MOST_REMEMBERED = 100_000


class _Job(NamedTuple):
    workflow_uid: str
    namespace: str
    pod: Pod
    attempt: int = 1


def kept_lines(row: Workflow, pod: Pod, container: str) -> list[Line] | None:
    tail = LogTail.objects.filter(workflow=row, pod_uid=pod.meta.uid, container=container).first()
    return msgspec.json.decode(decompress(tail.text), type=list[Line]) if tail else None


class TailKeeper:
    def __init__(self, target: Target) -> None:
        self._target = target
        # The newest first: a pod that has just failed may be deleted in seconds, and a backlog can wait.
        self._jobs: queue.LifoQueue[_Job | None] = queue.LifoQueue()
        self._offered: set[str] = set()
        self._warned: set[tuple[str, type]] = set()
        count = _THREADS if target.settings.keep_log_lines else 0
        self._threads = [threading.Thread(target=self._work, name="log tails", daemon=True) for _ in range(count)]
        for thread in self._threads:
            thread.start()

    def offer(self, cases: Iterable[Case]) -> None:
        """Of workflows that are stored already. It returns at once."""
        if len(self._offered) > _MOST_REMEMBERED:
            self._offered.clear()  # the database still knows what was kept
        for case in cases if self._threads else ():
            for pod in case.step_pods.values():
                if pod.phase == "Failed" and pod.meta.uid not in self._offered:
                    self._offered.add(pod.meta.uid)
                    self._jobs.put(_Job(case.workflow.meta.uid, case.workflow.namespace, pod))

    def wait(self, seconds: float) -> None:
        deadline = clock.monotonic() + seconds
        while self._jobs.unfinished_tasks and clock.monotonic() < deadline:
            clock.sleep(0.05)

    def close(self) -> None:
        for _ in self._threads:
            self._jobs.put(None)

    def _work(self) -> None:
        while job := self._jobs.get():
            try:
                self._keep(job)
            except Exception:
                log.exception("Keeping the log of pod %s failed", job.pod.meta.name)
            finally:
                connection.close()
                self._jobs.task_done()

    def _keep(self, job: _Job) -> None:
        row = Workflow.objects.filter(cluster=self._target.cluster_id, uid=job.workflow_uid).first()
        if row is None:
            return
        tails = LogTail.objects.filter(workflow=row, pod_uid=job.pod.meta.uid)
        kept = set(tails.values_list("container", flat=True))
        faults = []
        for container in sorted(job.pod.containers, key=lambda container: not container.exit_code):
            if container.state == "waiting" or container.name in kept:
                continue
            try:
                with suppress(NotFoundError, NotStartedError):
                    text = compress(msgspec.json.encode(self._last_lines(job, container.name)))
                    tail = LogTail(workflow=row, pod_uid=job.pod.meta.uid, container=container.name, text=text)
                    tail.kept_at = clock.now()
                    LogTail.objects.bulk_create([tail], ignore_conflicts=True)
            except ClusterError as error:
                faults.append(error)
        if faults:
            self._failed(job, faults[0])

    def _last_lines(self, job: _Job, container: str) -> list[Line]:
        source = ContainerLog(self._target.cluster, job.namespace, job.pod, container)
        lines = list(source.read(LONGEST_LINE, self._target.settings.keep_log_lines))
        start = len(lines)
        room = MOST_BYTES
        while start and (room := room - len(lines[start - 1].text.encode()) - 1) >= 0:
            start -= 1
        return lines[start:]

    def _failed(self, job: _Job, error: ClusterError) -> None:
        if (key := (job.namespace, type(error))) not in self._warned:
            self._warned.add(key)
            log.warning("The log of pod %s/%s was not kept. %s", job.namespace, job.pod.meta.name, error)
        if isinstance(error, TransientError) and job.attempt < _TRIES:
            timer = threading.Timer(_RETRY_SECONDS, self._jobs.put, [job._replace(attempt=job.attempt + 1)])
            timer.daemon = True
            timer.start()
