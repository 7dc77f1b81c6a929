"""Whether the controller that a repair or a cron counts on is known to be down."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from reconciler.argo import Controller, Cron, CronCase, Fleet, controller_namespaces, cron_state, keys, last_intakes
from reconciler.cluster import Cluster, ClusterError, discover
from reconciler.conf import Settings
from reconciler.utils import clock

FRESH_SECONDS = 15.0


class Controllers:
    """Read only when a repair is due or a tick is missed, and then at most every few seconds."""

    def __init__(self, cluster: Cluster, served: Sequence[str], settings: Settings) -> None:
        self._cluster = cluster
        self._served = served
        self._settings = settings
        self._lock = threading.Lock()
        self._found: list[Controller] = []
        self._read_at = float("-inf")

    def why_down(self, namespace: str, instance: str, taken_at: datetime | None) -> str:
        """Nothing when it is alive, or unknown. `taken_at` is when a run that it has started was created."""
        candidates = self._candidates(namespace, instance, taken_at)
        if candidates and all(candidate.state == "down" for candidate in candidates):
            return f"Argo's controller is down. {candidates[0].reason}"
        return ""

    def case_of(self, cron: Cron, fleet: Fleet, now: datetime) -> CronCase:
        """The controller is looked for only once the cron has missed a tick."""
        if not cron_state(cron, now).missed:
            return CronCase(cron, fleet)
        instance = cron.meta.labels.get(keys.INSTANCE, "")
        asked = (cron.meta.namespace, instance, fleet.index(last_intakes).get(instance))
        is_alive = any(candidate.state == "alive" for candidate in self._candidates(*asked))
        return CronCase(cron, fleet, why_controller_is_down=self.why_down(*asked), is_controller_alive=is_alive)

    def _candidates(self, namespace: str, instance: str, taken_at: datetime | None) -> list[Controller]:
        homes = controller_namespaces(namespace, self._settings)
        # One elsewhere, of which it is not known what it manages, may be another team's.
        return [
            controller.in_view_of(taken_at)
            for controller in self._all()
            if controller.may_run(namespace, instance)
            and (controller.manages is not None or controller.namespace in homes)
        ]

    def _all(self) -> list[Controller]:
        with self._lock:
            if clock.monotonic() - self._read_at > FRESH_SECONDS:
                with suppress(ClusterError):  # the last answer stands
                    self._found = discover(self._cluster, self._served, self._settings).controllers
                self._read_at = clock.monotonic()
            return self._found
