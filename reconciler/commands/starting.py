"""What `serve` and `reconcile` do before they settle in."""

import signal
from argparse import Namespace
from typing import TYPE_CHECKING

from reconciler.alerts.receivers import checked_policy
from reconciler.argo.kinds import Kind
from reconciler.cluster.errors import TransientError
from reconciler.cluster.interface import Cluster
from reconciler.cluster.reading import check_namespace
from reconciler.commands.options import namespaces
from reconciler.commands.terminal import warn
from reconciler.config import Settings
from reconciler.database import open_database
from reconciler.errors import RefloatError
from reconciler.phrases import listed

if TYPE_CHECKING:
    from reconciler.engine.target import Target


def start_watching(cluster: Cluster, options: Namespace, settings: Settings) -> "Target":
    """Fail now on what would otherwise fail for ever. An outage of a cluster that is already mirrored is waited out."""
    policy = checked_policy(settings)
    open_database(settings)
    from reconciler import models
    from reconciler.engine.target import Target

    refuse_a_stranger(cluster, options, settings)
    try:
        for namespace in namespaces(options):
            cluster.list(Kind.WORKFLOW, namespace, labels="refloat-matches-nothing")
            check_namespace(cluster, namespace)
    except TransientError as error:
        if not models.Cluster.objects.filter(key=cluster.identity.key).exists():
            raise
        warn(f"{error} Until it answers, the stored data is stale.")
    # Every step is safe to cut short, so SIGTERM may act like Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    return Target.register(cluster, settings, namespaces(options), options.grace, policy)


def refuse_a_stranger(cluster: Cluster, options: Namespace, settings: Settings) -> None:
    """`kubectl config use-context` in another terminal must not send cron's repairs to another cluster."""
    from reconciler import models

    if not options.apply or options.context or settings.cluster_name:
        return
    identity, known = cluster.identity, dict(models.Cluster.objects.values_list("key", "name"))
    if known and identity.key not in known:
        raise RefloatError(
            f"This data folder knows cluster {listed(sorted(known.values()))}, and has never seen {identity.name} "
            f"({identity.server}); if you mean to repair that one, name it with --context or REFLOAT_CLUSTER_NAME."
        )


def most_repairs(options: Namespace) -> int | None:
    """None leaves it to the policy."""
    return options.max_repairs if options.apply else 0
