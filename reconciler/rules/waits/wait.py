from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto

from reconciler.argo import Node, Pod
from reconciler.rules.why.sentences import Why

RESYNC = timedelta(minutes=20)  # by then the controller has looked at every run again


class On(Enum):
    """What is waited for."""

    CONTAINER = auto()  # the step's own work
    INIT = auto()  # an init container
    READINESS = auto()  # a daemon's probe
    OUTPUTS = auto()  # the container that saves them
    SIDECAR = auto()
    DEAD_CONTAINER = auto()
    KUBELET = auto()  # to start the pod
    SCHEDULER = auto()
    POD_CREATION = auto()  # which the API server has refused
    MISSING_POD = auto()
    OLD_POD = auto()  # of an earlier try, with the same name
    DELETION = auto()
    LOST_NODE = auto()
    LEFTOVER = auto()  # a pod whose step has ended
    AGENT = auto()
    TIMER = auto()
    PERSON = auto()
    QUEUE = auto()  # for a lock or a slot, whose holders are accounted for
    FREE_LOCK = auto()
    FREE_SLOT = auto()
    STUCK_RUN = auto()  # that holds the lock or the slot
    PARENT = auto()  # that holds it, and waits for a child in the queue
    VOLUME_CLAIM = auto()
    FINALIZER = auto()
    CONTROLLER = auto()
    UNSEEN = auto()  # the input lacks what would tell


@dataclass(frozen=True, slots=True)
class Wait:
    on: On
    why: Why  # for a pod, only the words that follow "2 pods"
    since: datetime
    bound: timedelta | None = None  # how long it stays plausible; None for as long as it takes
    seen: str = ""  # the evidence, quoted
    reason: str = ""  # Kubernetes' word for it, or the name of what is waited for
    node: Node | None = None  # None for the run itself, or for a pod that has no node
    pod: Pod | None = None
    doubt: str = ""  # what was not seen, and how to get it
    is_excused: bool = False  # something at work may yet end it, so past its bound it is only a warning
    is_undated: bool = False  # it leaves no time behind, so it may have begun only seconds ago

    def is_overdue(self, now: datetime) -> bool:
        return self.bound is not None and now - self.since >= self.bound

    @property
    def step(self) -> str:
        return self.node.label if self.node else self.pod.meta.name if self.pod else ""
