"""The log of one container of one pod. Kubernetes serves logs by name, so the pod's UID is checked here."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime

from reconciler.argo import READY, Container, Host, Kind, Plain, Pod, UnreadableError, decode
from reconciler.cluster.errors import BrokenWatchError, ClusterError, ForbiddenError, NotFoundError, UnreachableError
from reconciler.cluster.interface import Cluster, LogQuery, Stream
from reconciler.cluster.log_lines import Bookmark, Cursor, Line, LineSplitter

Batch = tuple[list[Line], Cursor]


class NotStartedError(ClusterError):
    def __init__(self, container: Container, may_start: bool) -> None:
        super().__init__(": ".join(filter(None, [container.reason, container.message])))
        self.may_start = may_start


class ContainerLog:
    def __init__(self, cluster: Cluster, namespace: str, pod: Pod, container: str) -> None:
        self._cluster = cluster
        self._namespace = namespace
        self._meta = pod.meta
        self._container = container
        self._stream: Stream | None = None
        self._is_interrupted = False
        self.is_complete = False  # the container has ended, and `follow` has given its last line

    def read(self, longest_line: int, last_lines: int = 0) -> Generator[Line]:
        """What has been written so far."""
        self._has_ended()
        with self._opened(False, last_lines, None) as stream:
            yield from LineSplitter(longest_line).read(stream)

    def follow(self, after: Cursor, last_lines: int) -> Generator[Batch]:
        """Lines as they come, after an empty batch once it is open. Unless `is_complete`, follow again afterwards."""
        has_ended = self._has_ended()
        bookmark = Bookmark(after)
        splitter = LineSplitter()
        with self._opened(not has_ended, 0 if after.stamp else last_lines, after.since) as stream:
            yield [], after
            with suppress(BrokenWatchError):
                for chunk in stream:
                    if lines := bookmark.unseen(splitter.feed(chunk)):
                        yield lines, bookmark.cursor
                # When the node's end is cut, the API server ends its own as if all were well. So only a reading that
                # brings nothing new is the last, and only then is a line without its newline whole.
                if has_ended and bookmark.cursor == after:
                    yield bookmark.unseen(splitter.finish()), bookmark.cursor
                    self.is_complete = True

    def interrupt(self) -> None:
        """From any thread, stop reading."""
        self._is_interrupted = True
        if self._stream:
            self._stream.interrupt()

    @contextmanager
    def _opened(self, follow: bool, last_lines: int, since: datetime | None) -> Iterator[Stream]:
        query = LogQuery(self._namespace, self._meta.name, self._container, follow, last_lines, since)
        try:
            self._stream = stream = self._cluster.log(query)
        except NotFoundError:
            raise ClusterError(f"Node {self._pod().host} has left the cluster, or no longer has this pod.") from None
        except UnreachableError:
            raise UnreachableError(self._why_unreachable()) from None
        with closing(stream):
            if self._is_interrupted:
                stream.interrupt()
            self._pod()  # a namesake may have taken its place while the log was being opened
            yield stream

    def _why_unreachable(self) -> str:
        """The API server only passes a log on, so if it answers for the pod, the fault is the node's."""
        name = self._pod().host
        with suppress(ForbiddenError, UnreadableError):
            raw = self._cluster.get(Kind.KUBE_NODE, "", name)
            if (state := Host.of(decode(raw, Plain) if raw else None).state) != READY:
                return f"The log is on node {name}, which {state}."
        return f"The API server answers, but cannot get the log from the kubelet of node {name}."

    def _has_ended(self) -> bool:
        pod = self._pod()
        container = pod.container(self._container) or Container(self._container)
        # One that waits to be restarted has the log of its last run.
        if container.state == "waiting" and container.reason != "CrashLoopBackOff":
            raise NotStartedError(container, may_start=not pod.has_ended)
        return pod.has_ended or container.state == "terminated"

    def _pod(self) -> Pod:
        raw = self._cluster.get(Kind.POD, self._namespace, self._meta.name)
        if raw is None or (pod := Pod.parse(raw)).meta.uid != self._meta.uid:
            raise NotFoundError(f"Pod {self._meta.name} has been deleted.")
        return pod
