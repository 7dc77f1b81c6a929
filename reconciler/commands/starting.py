"""What `serve` and `reconcile --watch` do before they settle in."""

import signal
from argparse import Namespace
from typing import TYPE_CHECKING

from reconciler.argo.kinds import Kind
from reconciler.cluster.errors import TransientError
from reconciler.cluster.interface import Cluster
from reconciler.cluster.reading import check_namespace
from reconciler.commands.options import namespaces
from reconciler.commands.terminal import warn
from reconciler.config import Settings
from reconciler.database import open_database

if TYPE_CHECKING:
    from reconciler.engine.target import Target


def start_watching(cluster: Cluster, options: Namespace, settings: Settings) -> "Target":
    """Fail now on what would otherwise fail for ever. An outage of a cluster that is already mirrored is waited out."""
    open_database(settings)
    from reconciler import models
    from reconciler.engine.target import Target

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
    return Target.register(cluster, settings, namespaces(options), options.grace)
