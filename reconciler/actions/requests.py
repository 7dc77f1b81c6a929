"""Asking for an action: the one way in for pages, the API, commands and unattended repair."""

from dataclasses import dataclass, replace
from typing import NoReturn

import msgspec
from django.db import IntegrityError

from reconciler import BusyError, Door, RefloatError
from reconciler.actions import unattended
from reconciler.actions.choosing import Choice, Request, choose
from reconciler.actions.claims import CLAIM
from reconciler.actions.previews import Preview, masked_write, preview_of
from reconciler.audit import auditing, reasons
from reconciler.mirror import mirror
from reconciler.models import Action, Workflow, exclusive
from reconciler.policy.authority import NotAllowedError
from reconciler.targets.target import Target
from reconciler.utils import clock


@dataclass(frozen=True)
class Agreed:
    preview: Preview
    kind: str  # of the finding that it repairs
    kubernetes_user: str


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
    return _look(target, request)[1]


def submit(target: Target, request: Request, fingerprint: str | None, follows: Action | None = None) -> Action:
    return queue(target, request, check(target, request, fingerprint), follows)


def check(target: Target, request: Request, fingerprint: str | None) -> Agreed:
    """Raise unless the action may run, and still costs what the preview with that fingerprint said.

    Without a fingerprint it must be safe, or named by the policy.
    """
    reasons.clean_reason(request.reason)
    read_at = clock.now()
    choice, shown = _look(target, request)
    if shown.refusal:
        refuse(target, request, shown)
    needs_agreement = shown.costs and request.actor.door is not Door.UNATTENDED  # which `authorize` has judged
    if shown.fingerprint != fingerprint and (fingerprint is not None or needs_agreement):
        raise ChangedError(shown)
    user = target.cluster.user()
    if shown.is_from_archive:
        mirror.mark_gone(target.cluster_id, [shown.uid], unseen=True)  # unless that is known already
    else:
        mirror.record(target.cluster_id, [choice.diagnosis], read_at)
    return Agreed(shown, choice.offer.finding.kind if choice.offer.finding else "", user)


def refuse(target: Target, request: Request, shown: Preview) -> NoReturn:
    place = auditing.Place(target.cluster_id, shown.namespace, shown.workflow, shown.uid)
    auditing.refused(request.actor, shown.name, shown.refusal, place, request.reason)
    raise NotAllowedError(shown.refusal)


def queue(target: Target, request: Request, agreed: Agreed, follows: Action | None = None) -> Action:
    shown = agreed.preview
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
                kind=agreed.kind,
                actor=request.actor.name[:253],
                door=request.actor.door,
                address=request.actor.address[:64],
                kubernetes_user=agreed.kubernetes_user[:253],
                reason=reasons.clean_reason(request.reason),
                preview=msgspec.to_builtins(shown),
                created_at=clock.now(),
                claimed_until=clock.now() + CLAIM,
                **request.marks,
            )
    except IntegrityError:
        raise BusyError(
            f"Another action is changing {row.get()} right now; see the audit log, then try again."
        ) from None


def _look(target: Target, request: Request) -> tuple[Choice, Preview]:
    choice = choose(target.cluster, target.settings, target.grace, request)
    actor = unattended.check_unattended(target, request.actor.at(target.cluster_id), choice)
    shown = preview_of(target.cluster, actor, choice.fresh.case.workflow, choice.offer.plan)
    return choice, replace(shown, writes=tuple(map(masked_write, shown.writes)))
