"""Asking for an action: the one way in for pages, the API, commands and unattended repair."""

from dataclasses import dataclass, replace
from typing import NoReturn

import msgspec
from django.db import IntegrityError

from reconciler import Actor, BusyError, Door, RefloatError
from reconciler.actions import unattended
from reconciler.actions.choosing import Choice, Request, choose
from reconciler.actions.claims import CLAIM
from reconciler.actions.crons.choosing import CronChoice, choose_for_cron, cron_definitions
from reconciler.actions.previews import Preview, masked_write, preview_of
from reconciler.audit import auditing, reasons
from reconciler.cluster import Briefs
from reconciler.mirror import mirror
from reconciler.models import Action, CronWorkflow, Workflow, exclusive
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
    if isinstance(choice, CronChoice):
        return Agreed(shown, "", user)
    if shown.is_from_archive:
        mirror.mark_gone(target.cluster_id, [shown.uid], unseen=True)  # unless that is known already
    else:
        mirror.record(target.cluster_id, [choice.diagnosis], read_at)
    return Agreed(shown, choice.offer.finding.kind if choice.offer.finding else "", user)


def refuse(target: Target, request: Request, shown: Preview) -> NoReturn:
    place = auditing.Place(
        target.cluster_id, shown.namespace, shown.workflow, "" if shown.name in cron_definitions() else shown.uid
    )
    auditing.refused(request.actor, shown.name, shown.refusal, place, request.reason)
    raise NotAllowedError(shown.refusal)


def queue(target: Target, request: Request, agreed: Agreed, follows: Action | None = None) -> Action:
    shown = agreed.preview
    is_for_cron = shown.name in cron_definitions()
    place = {"cluster": target.cluster_id, "uid": shown.uid}
    try:
        with exclusive():
            Workflow.objects.filter(**place).touch()
            return Action.objects.create(
                cluster_id=target.cluster_id,
                namespace=shown.namespace,
                workflow=None if is_for_cron else Workflow.objects.get(**place),
                cron=CronWorkflow.objects.get(**place) if is_for_cron else None,
                follows=follows,
                name=shown.name,
                kind=agreed.kind,
                actor=request.actor.name[:253],
                door=request.actor.door,
                address=request.actor.address[:64],
                token=request.actor.token,
                kubernetes_user=agreed.kubernetes_user[:253],
                reason=reasons.clean_reason(request.reason),
                preview=msgspec.to_builtins(shown),
                created_at=clock.now(),
                claimed_until=clock.now() + CLAIM,
                **request.marks,
            )
    except IntegrityError:
        raise BusyError(
            f"Another action is changing {shown.namespace}/{shown.workflow} right now; "
            "see the audit log, then try again."
        ) from None


def briefs_for(target: Target, action: Action) -> Briefs | None:
    """A repair rests on what other runs are doing now. For a stop or a delete, a moment ago will do."""
    return None if action.kind else target.watched.recent_for(action.namespace)


def choose_afresh(
    target: Target, request: Request, reaches_archive: bool = True, briefs: Briefs | None = None
) -> tuple[Choice | CronChoice, Actor]:
    """Return the plan, and the actor with whatever the policy allows them for it."""
    actor = request.actor.at(target.cluster_id)
    if request.action in cron_definitions():
        return choose_for_cron(target, request), actor
    choice = choose(target.cluster, target.settings, target.grace, target.timings, request, reaches_archive, briefs)
    if choice.fresh.briefs and choice.fresh.briefs is not briefs:
        target.watched.keep(choice.fresh.briefs)
    return choice, unattended.check_unattended(target, actor, choice)


def _look(target: Target, request: Request) -> tuple[Choice | CronChoice, Preview]:
    choice, actor = choose_afresh(target, request, briefs=target.watched.briefs_for(request.workflow[0]))
    subject = choice.fresh.case.cron if isinstance(choice, CronChoice) else choice.fresh.case.workflow
    shown = preview_of(target.cluster, actor, subject, choice.offer)
    return choice, replace(shown, writes=tuple(map(masked_write, shown.writes)))
