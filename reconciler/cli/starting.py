"""What `serve` and `reconcile --watch` do before they settle in, and keep doing."""

import gc
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from reconciler import RefloatError, models
from reconciler.alerts.receivers import checked_policy
from reconciler.alerts.running import alerting
from reconciler.archive.retention import housekeeping
from reconciler.argo import Kind
from reconciler.cli import Source
from reconciler.cli.metrics_listener import serving_metrics
from reconciler.cli.terminal import interrupt_on_sigterm, warn
from reconciler.cluster import Cluster, TransientError, check_namespace
from reconciler.conf import Settings
from reconciler.db.setup import open_database
from reconciler.history.learning import learning
from reconciler.reconcile.daemon import running
from reconciler.targets.target import Target
from reconciler.utils import listed
from reconciler.utils.memory import map_large_blocks_apart
from reconciler.watch.broadcast import broadcasting

_TURN_SECONDS = 0.001  # by default a request would wait 5 ms for a busy watcher, after each of its queries
_YOUNG_OBJECTS = 5_000  # a collection stops every thread, and takes 20 ms at the 50,000 that suit a command


@contextmanager
def watching(
    sources: Sequence[Source], options: Namespace, settings: Settings, takes_requests: bool = False
) -> Iterator[list[Target]]:
    policy = checked_policy(settings)
    open_database(settings)
    if len(sources) == 1:  # of several, one that fails shows as stale, and holds up no other
        require_known_cluster(sources[0].cluster, options, settings)
        _check(sources[0])
    # Every step is safe to cut short, so SIGTERM may act like Ctrl-C.
    interrupt_on_sigterm()
    sys.setswitchinterval(_TURN_SECONDS)
    gc.set_threshold(_YOUNG_OBJECTS)
    gc.freeze()  # or each full collection would go through all that was imported
    map_large_blocks_apart()
    targets = [
        Target.register(source.cluster, settings, source.namespaces, options.grace, policy) for source in sources
    ]
    with ExitStack() as stack:
        stack.enter_context(serving_metrics(options, targets))
        stack.enter_context(broadcasting(settings.redis_url))
        stack.enter_context(housekeeping(settings.retention))
        stack.enter_context(learning())
        for target, source in zip(targets, sources, strict=True):
            stack.enter_context(running(target, most_repairs(options), takes_requests))
            stack.enter_context(alerting(target, source.context))
        yield targets


def _check(source: Source) -> None:
    """Fail now on what would otherwise fail for ever. An outage of a cluster that is already mirrored is waited out."""
    try:
        for namespace in source.namespaces:
            source.cluster.check(Kind.WORKFLOW, namespace)
            check_namespace(source.cluster, namespace)
    except TransientError as error:
        if not models.Cluster.objects.filter(key=source.cluster.identity.key).exists():
            raise
        warn(f"{error} Until it answers, the stored data is stale.")


def require_known_cluster(cluster: Cluster, options: Namespace, settings: Settings) -> None:
    """`kubectl config use-context` in another terminal must not send cron's repairs to another cluster."""
    if not options.apply or options.context or settings.cluster_name or settings.clusters:
        return
    identity = cluster.identity
    known = dict(models.Cluster.objects.values_list("key", "name"))
    if known and identity.key not in known:
        raise RefloatError(
            f"This data folder knows cluster {listed(sorted(known.values()))}, and has never seen {identity.name} "
            f"({identity.server}); if you mean to repair that one, name it with --context or REFLOAT_CLUSTER_NAME."
        )


def most_repairs(options: Namespace) -> int | None:
    """None leaves it to the policy."""
    return options.max_repairs if options.apply else 0
