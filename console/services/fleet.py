"""The latest reading of each served cluster, shared by all who look at the Fleet page or its API."""

import threading

from django.http import Http404

from console import site
from reconciler import Actor
from reconciler.cluster import ClusterError
from reconciler.doctor.fleet import FleetReport, fleet_report_of
from reconciler.doctor.reading import DoctorReading, read_for_doctor
from reconciler.targets.target import Target
from reconciler.utils import clock

FRESH_SECONDS = 5.0
_REST = 5  # a reading is kept this many times as long as it took, so that an open tab cannot burden a large cluster


class _Latest:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._target: Target | None = None
        self._answer: DoctorReading | str = ""
        self._stale_at = 0.0

    def of(self, target: Target) -> DoctorReading:
        with self._lock:
            if target is not self._target or clock.monotonic() >= self._stale_at:
                began = clock.monotonic()
                try:
                    self._answer = read_for_doctor(
                        target.cluster, target.namespaces, target.settings, target.watched.of
                    )
                    keep = max(FRESH_SECONDS, _REST * (clock.monotonic() - began))
                except ClusterError as error:  # kept too, or each waiting request would sit out its own timeout
                    self._answer = str(error)
                    keep = FRESH_SECONDS
                self._target = target
                self._stale_at = clock.monotonic() + keep
            if isinstance(self._answer, str):
                raise ClusterError(self._answer)
            return self._answer


_latest: dict[int, _Latest] = {}


def chosen_target(actor: Actor, name: str) -> Target:
    """With no name, the first that they have a role in."""
    for target in site.current().targets_for(actor):
        if name in ("", target.cluster.identity.name):
            return target
    raise Http404


def fleet_report_for(actor: Actor, name: str) -> FleetReport:
    target = chosen_target(actor, name)
    return fleet_report_of(_latest.setdefault(target.cluster_id, _Latest()).of(target), actor.at(target.cluster_id))
