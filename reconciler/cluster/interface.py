"""What the engine needs from a cluster. A real one and the demo both provide it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol

from reconciler.argo import Access, Json, Kind, Subject
from reconciler.plans import Plan, Write

Parse = Callable[[bytes], Any]


@dataclass(frozen=True)
class Identity:
    key: str  # the same for the same cluster, whatever a kubeconfig calls it
    name: str
    server: str
    default_namespace: str = "default"

    @classmethod
    def named(cls, name: str) -> "Identity":
        return cls(f"name:{name}", name, "")


@dataclass(frozen=True)
class Listing:
    items: list[Any]  # raw JSON, or what `parse` made of it
    version: str
    is_cut: bool = False


@dataclass(frozen=True)
class Query:
    labels: str = ""
    fields: str = ""
    only_metadata: bool = False


@dataclass(frozen=True)
class Event:
    type: str  # ADDED, MODIFIED, DELETED or BOOKMARK
    raw: bytes
    version: str


@dataclass(frozen=True)
class LogQuery:
    namespace: str
    pod: str
    container: str
    follow: bool = False
    last_lines: int = 0  # 0 for all
    since: datetime | None = None


class Stream(Protocol):
    def __iter__(self) -> Iterator[bytes]: ...

    def interrupt(self) -> None:
        """From any thread, end a read that is waiting."""

    def close(self) -> None: ...


class Cluster(Protocol):
    """Objects come as raw JSON. An empty namespace stands for all of them. Failures are ClusterErrors."""

    identity: Identity

    def now(self) -> datetime:
        """The time by the cluster's clock, which stamped the objects."""

    def user(self) -> str:
        """Whom the cluster takes us for."""

    def get(self, kind: Kind, namespace: str, name: str) -> bytes | None: ...

    def names(self, kind: Kind, namespace: str) -> list[str]: ...

    def places(self, kind: Kind, namespace: str) -> list[tuple[str, str]]:
        """The namespace and name of each object, without their contents."""

    def list(self, kind: Kind, namespace: str, labels: str = "", parse: Parse = bytes) -> Listing:
        """Each object is parsed as its page arrives, so that a large list is never held as it was sent."""

    def list_cached(self, kind: Kind, namespace: str, query: Query, parse: Parse = bytes) -> Listing:
        """From the API server's cache, which feeds watches too. A selector then costs no scan of etcd."""

    def check(self, kind: Kind, namespace: str) -> None:
        """Fail as a list would, at little cost."""

    def watch(
        self, kind: Kind, namespace: str, version: str, labels: str = "", name: str = "", seconds: int = 0
    ) -> Iterator[Event]:
        """Changes after `version`. The stream ends by itself after `seconds` or a while, which is routine."""

    def events(self, namespace: str, fields: str, most: int) -> Listing:
        """Kubernetes Events that match a field selector. The list is cut soon after `most`."""

    def add_event(self, namespace: str, event: Json) -> None: ...

    def log(self, query: LogQuery) -> Stream:
        """Each line begins with its time and a space."""

    def pod_metrics(self, namespace: str, name: str) -> bytes:
        """From the metrics API, which not every cluster has."""

    def allows(self, access: Access, subject: Subject | None = None) -> bool:
        """Whether the subject has this right, or else we do."""

    def obstacle(self, plan: Plan) -> str:
        """Why this cluster would refuse the plan, or nothing. It changes nothing."""

    def write(self, write: Write, plan: Plan, confirm: Callable[[], None]) -> None:
        """`confirm` raises if this process may no longer write. The write takes effect soon after it, or never."""
