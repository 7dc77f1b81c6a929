"""From the names of a run and an action to a Plan. The cluster is asked first, and only then the archive."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from reconciler.actions.offers import NotOfferedError, Offer, offer
from reconciler.argo.fleet.fleet import Name
from reconciler.argo.objects import keys
from reconciler.argo.objects.kinds import Kind
from reconciler.cluster.errors import ForbiddenError, GoneError
from reconciler.cluster.interface import Cluster
from reconciler.cluster.reading import FreshCase, read_afresh
from reconciler.conf.settings import Settings
from reconciler.mirror import copies
from reconciler.models import Workflow, WorkflowBody
from reconciler.plans.reruns import retrying
from reconciler.rules.archived import diagnose_archived
from reconciler.rules.diagnosis import Diagnosis, Grace, diagnose
from reconciler.targets.target import Target

_LAST_SEEN = "It left the cluster while Refloat was not watching, so it may have done more than this record shows."


@dataclass(frozen=True)
class Copy:
    stored: FreshCase
    left_unseen: bool


FindCopy = Callable[[Name, str], Copy | None]  # by name and, unless it is empty, UID


@dataclass(frozen=True)
class Choice:
    fresh: FreshCase
    diagnosis: Diagnosis
    offer: Offer


@dataclass(frozen=True)
class Chooser:
    cluster: Cluster
    settings: Settings
    grace: Grace
    find_copy: FindCopy

    def choose(self, name: Name, uid: str, action: str, argument: str) -> Choice:
        fresh = None
        try:
            fresh = read_afresh(self.cluster, name, self.settings, uid)
            diagnosis = diagnose(fresh.case, fresh.now, self.grace)
            return Choice(fresh, diagnosis, offer(diagnosis, action, argument, now=fresh.now))
        except (GoneError, NotOfferedError):
            is_live = fresh is not None and not fresh.case.workflow.is_gone
            if is_live or (copy := self.find_copy(name, uid)) is None:
                raise
        stored = copy.stored
        diagnosis = diagnose_archived(stored.case, stored.now)
        chosen = offer(diagnosis, action, argument, now=stored.now)
        if action == retrying.NAME and (reason := self._why_name_is_taken(name)):
            raise NotOfferedError(f"Cannot retry {stored.case.workflow.full_name}. {reason}")
        if copy.left_unseen:
            chosen = replace(chosen, plan=replace(chosen.plan, cautions=(*chosen.plan.cautions, _LAST_SEEN)))
        return Choice(stored, diagnosis, chosen)

    def _why_name_is_taken(self, name: Name) -> str:
        if self.cluster.get(Kind.WORKFLOW, *name):
            return "Another run in the cluster has its name; delete that one first, or resubmit this one."
        selector = f"{keys.WORKFLOW}={name[1]}"
        for kind in (Kind.POD, Kind.TASK_RESULT):
            with suppress(ForbiddenError):
                if self.cluster.list(kind, name[0], selector).items:
                    return (
                        f"Argo would take the {kind.plural} that it left behind for new ones; wait for them to go, "
                        f"or run `kubectl -n {name[0]} delete {kind.plural} -l {selector}`."
                    )
        return ""


def chooser_for(target: Target) -> Chooser:
    return Chooser(target.cluster, target.settings, target.grace, lambda name, uid: find(target, name, uid))


def find(target: Target, name: Name, uid: str) -> Copy | None:
    """With no `uid`, the newest of that name. For a run that the cluster has just said it lacks."""
    row = Workflow.objects.within(target.cluster_id, name[0]).run(name=name[1], **({"uid": uid} if uid else {}))
    if row is None or (body := WorkflowBody.objects.filter(workflow=row).first()) is None:
        return None
    if row.erased_at:
        raise GoneError(f"The archived copy of {row} has been erased, so there is nothing to act on.")
    case = copies.case_of(body, target.settings)
    stored = FreshCase(case, target.cluster.now(), [(Kind.WORKFLOW, case.workflow.raw)])
    return Copy(stored, left_unseen=row.left_unseen or not row.gone_at)
