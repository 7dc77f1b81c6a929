"""What this process was started to serve."""

import threading
from dataclasses import dataclass

from django.contrib.auth.models import AbstractBaseUser, AnonymousUser
from django.db import connection

from reconciler.actors import Actor, Door
from reconciler.engine import batch_runner, batches, requests
from reconciler.engine.executor import execute
from reconciler.engine.target import Target
from reconciler.errors import RefloatError
from reconciler.models import Action, Batch, Workflow


@dataclass(frozen=True)
class Site:
    target: Target
    is_read_only: bool = False
    is_demo: bool = False

    def actor_for(self, user: AbstractBaseUser | AnonymousUser, door: Door) -> Actor:
        if not user.is_authenticated:
            return Actor("nobody", door, frozenset(), may_write=False)
        served = None if "" in self.target.namespaces else frozenset(self.target.namespaces)
        return Actor(user.get_username(), door, served, may_write=not self.is_read_only)

    def why_out_of_reach(self, row: Workflow) -> str:
        if row.gone_at and not row.stuck_kind:  # what it left behind can still be repaired
            return "This run has left the cluster."
        return self.why_no_action(row)

    def why_no_action(self, row: Workflow) -> str:
        """An archived run can still be repaired, retried and resubmitted."""
        if row.erased_at and not row.stuck_kind:
            return "The copy of this run has been erased."
        if row.cluster_id != self.target.cluster_id:
            return f"This console is not connected to cluster {row.cluster}."
        return ""

    def request_for(self, actor: Actor, row: Workflow, name: str, argument: str, reason: str) -> requests.Request:
        if why := self.why_no_action(row):
            raise RefloatError(why)
        return requests.Request(actor, (row.namespace, row.name), row.uid, name, argument, reason)

    def start(self, request: requests.Request, fingerprint: str | None) -> Action:
        """Queue an action, and run it off the request's thread."""
        action = requests.submit(self.target, request, fingerprint)

        def run() -> None:
            try:
                execute(self.target, Action.objects.get(pk=action.pk), request.actor)
            finally:
                connection.close()

        threading.Thread(target=run, name=f"action {action.pk}", daemon=True).start()
        return action

    def start_batch(self, batch: Batch, actor: Actor, count: int | None, reason: str) -> None:
        if batches.confirm(self.target, batch, actor, count, reason):
            batch_runner.start(self.target, batch, actor)


_current: Site | None = None


def open_site(site: Site) -> None:
    global _current
    _current = site


def current() -> Site:
    if _current is None:
        raise RefloatError("The console has no cluster; start it with `refloat serve`.")
    return _current
