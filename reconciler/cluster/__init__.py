"""Reading a cluster. `client` makes the requests, and is imported apart because it is slow to load."""

from reconciler.cluster.changed import read_changed
from reconciler.cluster.discovery import Discovery, discover, with_executor_version
from reconciler.cluster.dumping import as_file, dump_of
from reconciler.cluster.errors import (
    ClusterError,
    ConflictError,
    ExpiredError,
    ForbiddenError,
    GoneError,
    NotFoundError,
    TransientError,
    UnreachableError,
)
from reconciler.cluster.interface import Cluster, Event, Identity, Listing, LogQuery, Parse, Query, Stream
from reconciler.cluster.log_lines import LONGEST_LINE, Cursor, Line
from reconciler.cluster.logs import ContainerLog, NotStartedError
from reconciler.cluster.lookups import in_order, satisfy
from reconciler.cluster.reading import (
    WATCHED,
    Briefs,
    FreshCase,
    Reading,
    Watched,
    check_namespace,
    read_afresh,
    read_all,
    read_case,
    read_run,
)
from reconciler.cluster.second_look import with_second_look
from reconciler.cluster.waiting import Ending, Verdict, wait_for
from reconciler.cluster.watching import Listed, follow

__all__ = [
    "LONGEST_LINE",
    "WATCHED",
    "Briefs",
    "Cluster",
    "ClusterError",
    "ConflictError",
    "ContainerLog",
    "Cursor",
    "Discovery",
    "Ending",
    "Event",
    "ExpiredError",
    "ForbiddenError",
    "FreshCase",
    "GoneError",
    "Identity",
    "Line",
    "Listed",
    "Listing",
    "LogQuery",
    "NotFoundError",
    "NotStartedError",
    "Parse",
    "Query",
    "Reading",
    "Stream",
    "TransientError",
    "UnreachableError",
    "Verdict",
    "Watched",
    "as_file",
    "check_namespace",
    "discover",
    "dump_of",
    "follow",
    "in_order",
    "read_afresh",
    "read_all",
    "read_case",
    "read_changed",
    "read_run",
    "satisfy",
    "wait_for",
    "with_executor_version",
    "with_second_look",
]
