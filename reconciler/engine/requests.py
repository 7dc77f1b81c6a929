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
from reconciler.engine import copies, last_check, mirror
from reconciler.engine.previews import Preview, preview_of
from reconciler.engine.target import Target
from reconciler.errors import RefloatError
from reconciler.models import Action, Workflow, exclusive
from reconciler.models.action import MAX_REASON_LENGTH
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


class ChangedError(RefloatError):
    def __init__(self, preview: Preview) -> None:
        super().__init__("What this would cost has changed since the preview; read it again before you confirm.")
        self.preview = preview


class BusyError(RefloatError):
    pass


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
                kubernetes_user=user[:253],
                reason=clean_reason(request.reason),
                preview=msgspec.to_builtins(shown),
                created_at=timezone.now(),
                claimed_until=timezone.now() + CLAIM,
            )
    except IntegrityError:
        raise BusyError(
            f"Another action is changing {row.get()} right now; see the audit log, then try again."
        ) from None


def clean_reason(reason: str) -> str:
    if len(reason) > MAX_REASON_LENGTH:
        raise RefloatError(f"The reason is longer than {MAX_REASON_LENGTH:,} characters; shorten it.")
    return reason.strip().replace("\0", "").encode(errors="replace").decode()


def _look(target: Target, request: Request) -> tuple[Diagnosis, Offer, Preview]:
    choice = copies.chooser(target).choose(request.workflow, request.uid, request.action, request.argument)
    actor = last_check.cleared(target, request.actor, choice)
    shown = preview_of(target.cluster, actor, choice.fresh.case.workflow, choice.offer)
    return choice.diagnosis, choice.offer, shown
