"""From the names of a run and an action to a Plan. The cluster is asked first, and only then the archive."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from reconciler.argo import keys
from reconciler.argo.fleet import Name
from reconciler.argo.kinds import Kind
from reconciler.cluster.errors import ForbiddenError
from reconciler.cluster.interface import Cluster
from reconciler.cluster.reading import FreshCase
from reconciler.config import Settings
from reconciler.engine.previews import GoneError, read_afresh
from reconciler.plans import retrying
from reconciler.rules.archived import diagnose_archived
from reconciler.rules.diagnosis import Diagnosis, Grace, diagnose
from reconciler.rules.offers import NotOfferedError, Offer, offer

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
