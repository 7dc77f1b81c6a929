"""What this process has lately seen of every run, so that each preview, dump or action need not list them all.

A repair never rests on it: its write is planned from a list of its own.
"""

from reconciler.cluster import Briefs, Watched
from reconciler.utils import clock

_GOOD_FOR_SECONDS = 10.0


class WatchedRuns:
    def __init__(self) -> None:
        self._lent: dict[str, tuple[Watched | None, float]] = {}
        self._listed: tuple[Briefs | None, float] = (None, 0.0)

    def lend(self, namespace: str, seen: Watched | None) -> None:
        self._lent[namespace] = (seen, clock.monotonic())

    def of(self, namespace: str) -> Watched | None:
        """From the watcher of that very namespace, or of all when it is empty."""
        seen, lent_at = self._lent.get(namespace, (None, 0.0))
        return seen if clock.monotonic() - lent_at < _GOOD_FOR_SECONDS else None

    def briefs_for(self, namespace: str) -> Briefs | None:
        for scope in ("", namespace):
            if seen := self.of(scope):
                return Briefs(seen.fleet.runs, scope)
        return None

    def keep(self, briefs: Briefs) -> None:
        """Keep a list that has just been made. Without a watcher, the actions of a batch share it."""
        self._listed = (briefs, clock.monotonic())

    def recent_for(self, namespace: str) -> Briefs | None:
        briefs, listed_at = self._listed
        return self.briefs_for(namespace) or (briefs if clock.monotonic() - listed_at < _GOOD_FOR_SECONDS else None)
