"""What keeps a pod that has a machine from starting."""

from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple

from reconciler.argo.case import Case
from reconciler.argo.events import Event
from reconciler.argo.fleet import Fleet, Need
from reconciler.argo.kinds import Kind
from reconciler.argo.pods import Pod
from reconciler.phrases import shortened

IMAGE_REASONS = frozenset({"ImagePullBackOff", "ErrImagePull", "ErrImageNeverPull", "InvalidImageName"})
WAITING_REASONS = IMAGE_REASONS | {"CreateContainerConfigError", "CreateContainerError"}
FAILED_MOUNT = "FailedMount"
_REPEATED_WITHIN = timedelta(minutes=15)  # a kubelet repeats the event for as long as the mount fails


class Obstacle(NamedTuple):
    reason: str
    message: str

    def __str__(self) -> str:
        return shortened(": ".join(filter(None, self)), 400).rstrip(".")


def obstacle_of(case: Case, pod: Pod) -> Obstacle | None:
    if pod.phase != "Pending" or pod.meta.deletion_timestamp:
        return None
    for container in pod.containers:
        if container.state == "waiting" and container.reason in WAITING_REASONS:
            return Obstacle(container.reason, container.message)
    # Volumes are mounted before any container starts.
    if all(container.state == "waiting" for container in pod.containers):
        event = case.fleet.index(_failed_mounts).get(pod.meta.uid)
        return Obstacle(FAILED_MOUNT, event.message) if event else None
    return None


def _failed_mounts(fleet: Fleet) -> Mapping[str, Event]:
    """By the pod's UID. The event that names a volume says more than the one about the timeout that follows."""
    found = {}
    for event in sorted(fleet.events.values(), key=lambda each: each.message.startswith("MountVolume")):
        read_at = fleet.answered.get(Need(Kind.EVENT, event.meta.namespace))
        is_over = read_at and event.seen_at and read_at - event.seen_at > _REPEATED_WITHIN
        if event.reason == FAILED_MOUNT and event.subject.uid and not is_over:
            found[event.subject.uid] = event
    return found
