"""Whether the controller that a repair counts on is known to be down."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from reconciler.argo import Controller, controller_namespaces
from reconciler.cluster import Cluster, ClusterError, discover
from reconciler.conf import Settings
from reconciler.utils import clock

FRESH_SECONDS = 15.0


class Controllers:
    """Read only when a repair is due, and then at most every few seconds."""

    def __init__(self, cluster: Cluster, served: Sequence[str], settings: Settings) -> None:
        self._cluster = cluster
        self._served = served
        self._settings = settings
        self._lock = threading.Lock()
        self._found: list[Controller] = []
        self._read_at = float("-inf")

    def why_down(self, namespace: str, instance: str, taken_at: datetime | None) -> str:
        """Nothing when it is alive, or unknown. `taken_at` is when a run that it has started was created."""
        homes = controller_namespaces(namespace, self._settings)
        # One elsewhere, of which it is not known what it manages, may be another team's.
        candidates = [
            controller.in_view_of(taken_at)
            for controller in self._all()
            if controller.may_run(namespace, instance)
            and (controller.manages is not None or controller.namespace in homes)
        ]
        if candidates and all(candidate.state == "down" for candidate in candidates):
            return f"Argo's controller is down. {candidates[0].reason}"
        return ""

    def _all(self) -> list[Controller]:
        with self._lock:
            if clock.monotonic() - self._read_at > FRESH_SECONDS:
                with suppress(ClusterError):  # the last answer stands
                    self._found = discover(self._cluster, self._served, self._settings).controllers
                self._read_at = clock.monotonic()
            return self._found
