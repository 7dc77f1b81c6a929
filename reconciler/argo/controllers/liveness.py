"""Whether a controller is alive, by its Lease. A Lease is not released on exit, so only its renewal counts."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec

from reconciler.argo.case import Case
from reconciler.argo.fleet.controller_config import lease_name
from reconciler.argo.fleet.deployments import controller_in, elects_a_leader
from reconciler.argo.fleet.fleet import Fleet, Need
from reconciler.argo.objects import Kind, Plain, Time, bounded, latest

_USUAL_SECONDS = 15
_SLACK = timedelta(seconds=45)  # for a new leader to take over, and for clocks that differ


@dataclass(frozen=True)
class Pulse:
    namespace: str
    lease: str
    renewed_at: datetime
    is_alive: bool

    @property
    def cause(self) -> str:
        """For findings to share, when it is not alive."""
        return f"Controller {self.namespace}/{self.lease} is down"


def pulse_in(lease: Plain, read_at: datetime) -> Pulse | None:
    try:
        renewed_at = bounded(msgspec.convert(lease.spec.get("renewTime"), Time))
        lasts = timedelta(seconds=msgspec.convert(lease.spec.get("leaseDurationSeconds") or _USUAL_SECONDS, int))
    except (msgspec.ValidationError, OverflowError):
        return None
    return Pulse(lease.meta.namespace, lease.meta.name, renewed_at, read_at - renewed_at - _SLACK <= lasts)


def is_leftover(renewed_at: datetime, worked_at: datetime | None) -> bool:
    """A controller that loses its Lease exits, so one that worked after it lapsed does not use it."""
    return worked_at is not None and worked_at - renewed_at > _SLACK + timedelta(seconds=_USUAL_SECONDS)


def last_intakes(fleet: Fleet) -> dict[str, datetime | None]:
    """By instance ID, when the newest run that has a phase was created. A retry moves `startedAt`, but not this."""
    intakes: dict[str, datetime | None] = {}
    for run in fleet.runs.values():
        if run.phase and run.started_at:
            intakes[run.instance] = latest(intakes.get(run.instance), run.created_at)
    return intakes


def pulse_of(case: Case) -> Pulse | None:
    """Of the workflow's controller. None is unknown, not down: there is no Lease when leader election is off."""
    name = lease_name(case.workflow.instance)
    pulses = []
    for namespace in case.fleet.homes_of(case.workflow):
        lease = case.fleet.plain(Kind.LEASE).get((namespace, name))
        read_at = case.fleet.answered.get(Need(Kind.LEASE, namespace))
        # A Lease in a file that does not say when it was read proves nothing.
        if lease and read_at and (pulse := pulse_in(lease, read_at)) and (pulse.is_alive or _is_in_use(case, pulse)):
            pulses.append(pulse)
    return max(pulses, key=lambda pulse: pulse.renewed_at, default=None)


def _is_in_use(case: Case, pulse: Pulse) -> bool:
    beside_it = [
        deployment
        for (namespace, _), deployment in case.fleet.plain(Kind.DEPLOYMENT).items()
        if namespace == pulse.namespace and controller_in(deployment)
    ]
    if beside_it and not any(map(elects_a_leader, beside_it)):
        return False
    intake = case.fleet.index(last_intakes).get(case.workflow.instance)
    return not is_leftover(pulse.renewed_at, latest(intake, *(pod.meta.creation_timestamp for pod in case.pods)))
