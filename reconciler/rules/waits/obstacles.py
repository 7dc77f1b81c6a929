"""What keeps a pod that has a node from starting."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple

from reconciler.argo import Case, Event, Fleet, Kind, Need, Pod
from reconciler.utils import shortened

VOLUME_REASONS = frozenset({"FailedMount", "FailedAttachVolume", "FailedMapVolume"})
USUAL_REASONS = frozenset({"", "PodInitializing", "ContainerCreating"})  # every other reason for waiting is a fault
_HARMLESS_WARNINGS = frozenset(
    {"DNSConfigForming", "FailedScheduling", "FailedToRetrieveImagePullSecret", "MissingClusterDNS", "Unhealthy"}
)
_MISSING_OBJECT = re.compile(r"not found|couldn't find key")
_REPEATED_WITHIN = timedelta(minutes=15)  # a kubelet repeats an event for as long as the fault lasts


class Obstacle(NamedTuple):
    reason: str
    message: str

    def __str__(self) -> str:
        return shortened(": ".join(filter(None, self)), 400).rstrip(".")

    @property
    def is_supplied_by_a_step(self) -> bool:
        """Whether it is for want of a Secret, a ConfigMap or a volume, which an earlier step may be making."""
        is_missing = self.reason == "CreateContainerConfigError" and names_a_missing_object(self.message)
        return is_missing or self.reason in VOLUME_REASONS


def names_a_missing_object(message: str) -> bool:
    return bool(_MISSING_OBJECT.search(message))


def obstacle_of(case: Case, pod: Pod) -> Obstacle | None:
    for container in pod.containers:
        if container.state == "waiting" and container.reason not in USUAL_REASONS:
            return Obstacle(container.reason, container.message)
    # The sandbox and the volumes come before any container, so a warning about them is over once one has started.
    if pod.phase == "Pending" and all(container.state == "waiting" for container in pod.containers):
        event = case.fleet.index(pod_warnings).get(pod.meta.uid)
        return Obstacle(event.reason, event.message) if event else None
    return None


def pod_warnings(fleet: Fleet) -> Mapping[str, Event]:
    """By the pod's UID. The event that names a volume says more than the one about the timeout that follows."""
    found = {}
    for event in sorted(fleet.events.values(), key=lambda event: event.message.startswith(("MountVol", "AttachVol"))):
        read_at = fleet.answered.get(Need(Kind.EVENT, event.meta.namespace))
        is_over = read_at and event.seen_at and read_at - event.seen_at > _REPEATED_WITHIN
        is_fault = event.type != "Normal" and event.reason not in _HARMLESS_WARNINGS
        if is_fault and event.subject.uid and not is_over:
            found[event.subject.uid] = event
    return found
