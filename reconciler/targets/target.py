from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from reconciler import models
from reconciler.argo import Workflow
from reconciler.cluster import Cluster
from reconciler.conf import Settings
from reconciler.rules import Grace
from reconciler.targets.controllers import Controllers
from reconciler.targets.policy_file import PolicyFile
from reconciler.targets.timings import Timings
from reconciler.targets.watched_runs import WatchedRuns


@dataclass(frozen=True)
class Target:
    """The cluster that this process works on, with its row in the database."""

    cluster: Cluster
    cluster_id: int
    settings: Settings
    namespaces: Sequence[str]  # one empty name for all of them
    grace: Grace
    policy: PolicyFile
    controllers: Controllers
    timings: Timings
    watched: WatchedRuns = field(default_factory=WatchedRuns)

    @classmethod
    def register(
        cls,
        cluster: Cluster,
        settings: Settings,
        namespaces: Sequence[str] = ("",),
        grace: timedelta | None = None,
        policy: PolicyFile | None = None,
    ) -> "Target":
        described = {"name": cluster.identity.name[:253], "server": cluster.identity.server}
        row, _ = models.Cluster.objects.update_or_create(key=cluster.identity.key, defaults=described)
        settings = settings.of_cluster(cluster.identity.name)
        timings = Timings(cluster, policy)
        policy = policy or PolicyFile(None)
        controllers = Controllers(cluster, namespaces, settings)

        def by_policy(workflow: Workflow, kind: str) -> timedelta | None:
            labels = models.Workflow.objects.last_meta(row.pk, workflow).labels
            return policy.current.grace_for(kind, workflow.namespace, labels)

        return cls(
            cluster, row.pk, settings, namespaces, by_policy if grace is None else grace, policy, controllers, timings
        )

    def coverage(self, namespace: str) -> models.Coverage:
        return models.Coverage.objects.get_or_create(cluster_id=self.cluster_id, namespace=namespace)[0]
