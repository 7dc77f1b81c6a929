from dataclasses import dataclass
from datetime import datetime, timedelta

from reconciler.plans import Plan

CONTROLLER_DOWN = "controller down: "  # with its instance ID, a cause key that runs and crons share


@dataclass(frozen=True)
class Evidence:
    text: str
    namespace: str = ""  # set when the text reveals something of a namespace other than the workflow's
    without_values: str = ""  # set when the text quotes a value of the spec; it is then what may be stored masked


@dataclass(frozen=True)
class Finding:
    """What a rule says about one workflow. Its texts hold no clock time, so that they stay true when stored."""

    since: datetime
    cause: str  # a few words that workflows stuck for the same reason share
    summary: str
    evidence: tuple[Evidence, ...] = ()
    nodes: tuple[str, ...] = ()  # IDs of the nodes to blame
    remedies: tuple[Plan, ...] = ()  # the recommended one first
    doubts: tuple[str, ...] = ()  # what was not seen, and how to settle it
    is_warning: bool = False  # not stuck, but worth knowing
    is_shared: bool = False  # every workflow with this cause is stuck on one and the same thing
    grace: timedelta | None = None  # where this case needs longer than its rule's
    explains: tuple[str, ...] = ()  # kinds that are only symptoms of this finding
    explains_all: bool = False
    blocks_shutdown: bool = False
    is_consequence: bool = False  # it stands only beside a finding of a lower rank, and shares its grace period
    is_last_resort: bool = False  # it stands only when no other finding does
    is_undated: bool = False  # its state leaves no time behind, so a second look may find that it has passed
    cause_key: str = ""  # findings with the same one, in one cluster, are one item; `is_shared` makes it the cause
    culprit: str = ""  # the image, Secret or step that the cause speaks of, where its words do not name it
    behind: str = ""  # the UID of the run that it only waits for
    count: int = 1  # how many failures or ticks it stands for
    kind: str = ""  # filled in from the rule

    @property
    def certainty(self) -> str:
        return "likely" if self.doubts else "confirmed"


def evidence(*lines: str | Evidence | None) -> tuple[Evidence, ...]:
    return tuple(line if isinstance(line, Evidence) else Evidence(line) for line in lines if line)
