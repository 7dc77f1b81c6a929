"""Asking for an action: the one way in for pages, the API, commands and unattended repair."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import msgspec
from django.db import IntegrityError
from django.utils import timezone

from reconciler.actors import Actor, Door
from reconciler.argo.fleet import Name
from reconciler.engine import auditing, concealing, copies, last_check, mirror
from reconciler.engine.previews import Preview, preview_of
from reconciler.engine.target import Target
from reconciler.errors import RefloatError
from reconciler.models import Action, Workflow, exclusive
from reconciler.models.action import MAX_REASON_LENGTH
from reconciler.phrases import storable
from reconciler.plans.writes import digest
from reconciler.policy.authority import NotAllowedError
from reconciler.rules.diagnosis import Diagnosis
from reconciler.rules.offers import Offer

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


class BusyError(RefloatError):
    pass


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
    read_at = timezone.now()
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
                created_at=timezone.now(),
                claimed_until=timezone.now() + CLAIM,
                **request.marks,
            )
    except IntegrityError:
        raise BusyError(
            f"Another action is changing {row.get()} right now; see the audit log, then try again."
        ) from None


def clean_reason(reason: str) -> str:
    if len(reason) > MAX_REASON_LENGTH:
        raise RefloatError(f"The reason is longer than {MAX_REASON_LENGTH:,} characters; shorten it.")
    return storable(reason.strip(), MAX_REASON_LENGTH)


def _look(target: Target, request: Request) -> tuple[Diagnosis, Offer, Preview]:
    choice = copies.chooser(target).choose(request.workflow, request.uid, request.action, request.argument)
    actor = last_check.cleared(target, request.actor.at(target.cluster_id), choice)
    shown = preview_of(target.cluster, actor, choice.fresh.case.workflow, choice.offer)
    shown = msgspec.structs.replace(shown, writes=tuple(map(concealing.write, shown.writes)))
    return choice.diagnosis, choice.offer, shown
