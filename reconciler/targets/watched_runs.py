"""What this process's watcher knows of every run, lent to previews and dumps. A write never rests on it."""

from reconciler.cluster import Briefs
from reconciler.utils import clock

_GOOD_FOR_SECONDS = 10.0


class WatchedRuns:
    def __init__(self) -> None:
        self._lent: tuple[Briefs | None, float] = (None, 0.0)

    def lend(self, briefs: Briefs | None) -> None:
        self._lent = (briefs, clock.monotonic())

    @property
    def briefs(self) -> Briefs | None:
        briefs, lent_at = self._lent
        return briefs if clock.monotonic() - lent_at < _GOOD_FOR_SECONDS else None
