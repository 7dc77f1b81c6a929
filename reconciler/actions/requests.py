"""Asking for an action: the one way in for pages, the API, commands and unattended repair."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import msgspec
from django.db import IntegrityError

from reconciler.actions import unattended
from reconciler.actions.choosing import chooser_for
from reconciler.actions.offers import Offer
from reconciler.actions.previews import Preview, masked_write, preview_of
from reconciler.actors import Actor, Door
from reconciler.argo.fleet.fleet import Name
from reconciler.audit import auditing
from reconciler.audit.reasons import clean_reason
from reconciler.errors import BusyError, RefloatError
from reconciler.mirror import mirror
from reconciler.models import Action, Workflow, exclusive
from reconciler.plans.writes import digest
from reconciler.policy.authority import NotAllowedError
from reconciler.rules.diagnosis import Diagnosis
from reconciler.targets.target import Target
from reconciler.utils import clock

CLAIM = timedelta(seconds=90)


@dataclass(frozen=True)
class Request:
    actor: Actor
    workflow: Name
    uid: str
    action: str  # a remedy's name, or a command's such as "repair" or "stop"
    argument: str = ""
    reason: str = ""
    key: str = ""  # a second request with it starts nothing more

    @property
    def marks(self) -> dict[str, str]:
        """What tells the same request again from another under the same key."""
        parts = {"request_key": (self.actor.name, self.key), "request_digest": (self.uid, self.action, self.argument)}
        return {name: digest(ascii(each).encode()) for name, each in parts.items()} if self.key else {}


class ChangedError(RefloatError):
    def __init__(self, preview: Preview) -> None:
        super().__init__("What this would cost has changed since the preview; read it again before you confirm.")
        self.preview = preview


def earlier(request: Request) -> Action | None:
    """The action that this request's key has already started."""
    marks = request.marks
    action = Action.objects.for_display().filter(request_key=marks["request_key"]).first() if marks else None
    if action and action.request_digest != marks["request_digest"]:
        raise BusyError("This idempotency key was used for another request; use a new key for each action.")
    return action


def preview(target: Target, request: Request) -> Preview:
    return _look(target, request)[2]


def submit(
    target: Target,
    request: Request,
    fingerprint: str | None,
    follows: Action | None = None,
    admit: Callable[[Callable[[], Action]], Action] = lambda store: store(),
) -> Action:
    """Queue the action, if it still costs what the preview with that fingerprint said.

    Without one it must be safe, or named by the policy. `admit` has the last word, in the transaction that stores it.
    """
    clean_reason(request.reason)
    read_at = clock.now()
    diagnosis, chosen, shown = _look(target, request)
    if shown.refusal:
        place = auditing.Place(target.cluster_id, shown.namespace, shown.workflow, shown.uid)
        auditing.refused(request.actor, shown.name, shown.refusal, place, request.reason)
        raise NotAllowedError(shown.refusal)
    needs_agreement = shown.costs and request.actor.door is not Door.UNATTENDED  # which `authorize` has judged
    if shown.fingerprint != fingerprint and (fingerprint is not None or needs_agreement):
        raise ChangedError(shown)
    user = target.cluster.user()
    if shown.is_from_archive:
        mirror.mark_gone(target.cluster_id, [shown.uid], unseen=True)  # unless that is known already
    else:
        mirror.record(target.cluster_id, [diagnosis], read_at)
    with exclusive():
        return admit(
            partial(queue, target, request, shown, chosen.finding.kind if chosen.finding else "", user, follows)
        )


def queue(
    target: Target, request: Request, shown: Preview, kind: str, user: str, follows: Action | None = None
) -> Action:
    """Store an action that was agreed to. `kind` is of the finding that it repairs, and `user` the Kubernetes one."""
    row = Workflow.objects.filter(cluster=target.cluster_id, uid=shown.uid)
    try:
        with exclusive():
            row.touch()
            return Action.objects.create(
                cluster_id=target.cluster_id,
                namespace=shown.namespace,
                workflow=row.get(),
                follows=follows,
                name=shown.name,
                kind=kind,
                actor=request.actor.name[:253],
                door=request.actor.door,
                address=request.actor.address[:64],
                kubernetes_user=user[:253],
                reason=clean_reason(request.reason),
                preview=msgspec.to_builtins(shown),
                created_at=clock.now(),
                claimed_until=clock.now() + CLAIM,
                **request.marks,
            )
    except IntegrityError:
        raise BusyError(
            f"Another action is changing {row.get()} right now; see the audit log, then try again."
        ) from None


def _look(target: Target, request: Request) -> tuple[Diagnosis, Offer, Preview]:
    choice = chooser_for(target).choose(request.workflow, request.uid, request.action, request.argument)
    actor = unattended.cleared(target, request.actor.at(target.cluster_id), choice)
    shown = preview_of(target.cluster, actor, choice.fresh.case.workflow, choice.offer)
    shown = msgspec.structs.replace(shown, writes=tuple(map(masked_write, shown.writes)))
    return choice.diagnosis, choice.offer, shown
