"""The Kubernetes nodes that pods run on."""

from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import msgspec

from reconciler.argo.fleet.fleet import Fleet
from reconciler.argo.objects import Kind, Plain, Time, bounded, mappings

READY = "is Ready"
NOT_READY = "is not Ready"
GONE = "no longer exists"


class Host(NamedTuple):
    state: str
    since: datetime | None = None

    @classmethod
    def of(cls, node: Plain | None) -> "Host":
        if node is None:
            return cls(GONE)
        ready = next(
            (condition for condition in mappings(node.status.get("conditions")) if condition.get("type") == "Ready"), {}
        )
        state = READY if ready.get("status") == "True" else NOT_READY
        with suppress(msgspec.ValidationError):
            return cls(state, bounded(msgspec.convert(ready.get("lastTransitionTime"), Time)))
        return cls(state)

    @property
    def exists(self) -> bool:
        return self.state != GONE


def host_of(fleet: Fleet, name: str) -> Host | None:
    """None when it was not seen."""
    node = fleet.plain(Kind.KUBE_NODE).get(("", name))
    return Host.of(node) if name and (node or fleet.knows(Kind.KUBE_NODE, "", name)) else None
