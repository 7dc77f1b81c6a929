"""Following one workflow to its end, in a console's mirror."""

from datetime import timedelta

from reconciler import RefloatError
from reconciler.argo import TERMINAL, Json
from reconciler.client import records
from reconciler.client.console import Console, ConsoleError
from reconciler.cluster import Verdict, waiting
from reconciler.utils import clock

_POLL_SECONDS = 2


def wait_through(console: Console, first: records.Run, stuck_for: timedelta) -> Verdict:
    verdict = records.polled(lambda: _verdict(console, first, stuck_for), bool, _POLL_SECONDS)
    return verdict or waiting.deleted(str(first))


def _verdict(console: Console, first: records.Run, stuck_for: timedelta) -> Verdict | None:
    # The list leaves out the manifest, which can be a megabyte.
    runs = console.each("/workflows", records.Run, namespace=first.namespace, name=first.name, cluster=first.cluster)
    run = next((run for run in runs if run.uid == first.uid), None)
    if run and run.problem:
        raise RefloatError(f"{run} cannot be read ({run.problem}); look at it with kubectl.")
    if run and run.phase in TERMINAL:
        return waiting.finished(str(run), run.phase, run.message)
    if run is None or run.gone_at or run.is_deleting:
        return waiting.deleted(str(first))
    for finding in console.get(run.path, records.Findings).findings if run.stuck_kind else ():
        if (age := clock.now() - finding.since) >= stuck_for:
            return waiting.stuck(str(run), age, finding.kind, finding.certainty, (finding.summary, *finding.evidence))
    _require_a_current_view(console, run.cluster)
    return None


def _require_a_current_view(console: Console, cluster: str) -> None:
    """It would otherwise wait for ever on a console that has lost its cluster."""
    for view in console.get("/clusters", Json)["clusters"]:
        if view["name"] == cluster and view["is_stale"]:
            raise ConsoleError(f"The console's view of cluster {cluster} is stale. {view['problem']}".strip())
