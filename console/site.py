"""What this process was started to serve."""

from collections.abc import Sequence
from dataclasses import dataclass

from reconciler import Actor, RefloatError
from reconciler.actions import requests, runner
from reconciler.actions.choosing import Request
from reconciler.actions.crons.choosing import cron_definitions
from reconciler.actions.definition import Arguments
from reconciler.bulk import batches, dispatch
from reconciler.conf import Settings
from reconciler.models import Action, Batch, Cluster, CronWorkflow, Workflow
from reconciler.targets.policy_file import PolicyFile
from reconciler.targets.target import Target


@dataclass(frozen=True)
class Site:
    targets: Sequence[Target]  # they share their policy, and the settings that are not about Argo
    is_read_only: bool = False
    is_demo: bool = False

    @property
    def settings(self) -> Settings:
        return self.targets[0].settings

    @property
    def policy(self) -> PolicyFile:
        return self.targets[0].policy

    @property
    def cluster_ids(self) -> list[int]:
        return [target.cluster_id for target in self.targets]

    def targets_for(self, actor: Actor) -> list[Target]:
        return [target for target in self.targets if actor.knows_of(target.cluster_id)]

    def target_of(self, cluster: Cluster) -> Target:
        if cluster.pk not in self.cluster_ids:
            raise RefloatError(_not_connected(cluster))
        return self.targets[self.cluster_ids.index(cluster.pk)]

    def why_out_of_reach(self, row: Workflow) -> str:
        if row.gone_at and not row.stuck_kind:  # what it left behind can still be repaired
            return "This run has left the cluster."
        return self.why_no_action(row)

    def why_no_action(self, row: Workflow) -> str:
        """An archived run can still be repaired, retried and resubmitted."""
        if row.erased_at and not row.stuck_kind:
            return "The copy of this run has been erased."
        return "" if row.cluster_id in self.cluster_ids else _not_connected(row.cluster)

    def request_for(
        self, actor: Actor, row: Workflow | CronWorkflow, name: str, arguments: Arguments, reason: str, key: str = ""
    ) -> tuple[Target, Request]:
        if isinstance(row, CronWorkflow) != (name in cron_definitions()):
            raise RefloatError(f"There is no action {name!r} for {row}.")
        if isinstance(row, Workflow) and (why := self.why_no_action(row)):
            raise RefloatError(why)
        request = Request(actor, (row.namespace, row.name), row.uid, name, arguments, reason, key)
        return self.target_of(row.cluster), request

    def start_batch(self, batch: Batch, actor: Actor, count: int | None, reason: str) -> None:
        if batches.confirm(target := self.target_of(batch.cluster), batch, actor, count, reason):
            dispatch.start(target, batch, actor)


def start(target: Target, request: Request, fingerprint: str | None) -> Action:
    """Queue an action, and run it off the request's thread. The same key again starts nothing more."""
    if action := requests.earlier(request):
        return action
    try:
        action = requests.submit(target, request, fingerprint)
    except RefloatError:
        if action := requests.earlier(request):  # its twin came first by a moment
            return action
        raise
    runner.start(target, action, request.actor)
    return action


def _not_connected(cluster: Cluster) -> str:
    return f"This console is not connected to cluster {cluster}."


_current: Site | None = None


def open_site(site: Site) -> None:
    global _current
    _current = site


def current() -> Site:
    if _current is None:
        raise RefloatError("The console has no cluster; start it with `refloat serve`.")
    return _current
