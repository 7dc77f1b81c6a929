"""Saying how fresh a watcher's mirror is: no more than its watches are known to be alive."""

from datetime import datetime, timedelta

from reconciler.argo import Kind
from reconciler.cluster import Cluster
from reconciler.models import CLOCK, UNSTORED, Coverage, Revision, exclusive
from reconciler.utils import clock, count, format_duration
from reconciler.watch.view import View

RENEW_SECONDS = 4.0
_CLOCKS_AGREE = timedelta(minutes=1)


class Reporter:
    def __init__(self, cluster: Cluster, coverage: int, view: View) -> None:
        self.heard_at: dict[Kind, datetime] = {}
        self._cluster = cluster
        self._row = Coverage.objects.filter(pk=coverage)
        self._view = view
        self._reported: object = None
        self._reported_at = float("-inf")
        self._fresh_at: datetime | None = None

    def report(self, is_current: bool, unstored: int) -> None:
        faults: dict[str, str] = {kind: str(fault) for kind, fault in self._view.faults.items()}
        faults |= self._about_the_clock()
        if unstored:
            faults[UNSTORED] = f"{count(unstored, 'workflow')} could not be stored, and may be stuck; see the log."
        heard = (self.heard_at[kind] for kind in (Kind.WORKFLOW, Kind.POD) if kind not in faults)
        fresh_at = min(heard) if is_current else None
        is_news = (faults, is_current) != self._reported
        is_recent = clock.monotonic() - self._reported_at < RENEW_SECONDS
        if not is_news and (is_recent or (is_current and fresh_at == self._fresh_at)):
            return
        with exclusive():
            if problem := faults.get(Kind.WORKFLOW):
                self._row.update(problem=problem)
            elif is_current:
                self._row.update(problem="", fresh_at=fresh_at, gaps=faults)
            if is_news:
                Revision.advance()
        self._reported = (faults, is_current)
        self._reported_at = clock.monotonic()
        self._fresh_at = fresh_at

    def _about_the_clock(self) -> dict[str, str]:
        ahead = timedelta(minutes=round((clock.now() - self._cluster.now()) / _CLOCKS_AGREE))
        how = f"{format_duration(abs(ahead))} {'ahead of' if ahead > timedelta() else 'behind'}"
        text = f"Refloat's clock is {how} the cluster's. It judges by the cluster's, but the times shown can be off."
        return {CLOCK: text} if ahead else {}
