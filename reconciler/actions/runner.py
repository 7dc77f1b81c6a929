"""The only code that writes to a cluster: read afresh, record, write under a guard, and watch for the outcome."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import msgspec

from reconciler.actions import events, left_behind, requests, unattended, verification
from reconciler.actions.choosing import chooser_for
from reconciler.actions.claims import Ledger
from reconciler.actions.offers import RERUNS, NotOfferedError
from reconciler.actions.previews import Preview, WriteRecord, masked_write
from reconciler.actors import Actor
from reconciler.cluster.errors import ClusterError, ConflictError, GoneError, NotFoundError, UnreachableError
from reconciler.cluster.reading import FreshCase, read_afresh
from reconciler.db.transactions import ClaimLostError
from reconciler.errors import RefloatError
from reconciler.mirror import copies, masking
from reconciler.models import Action
from reconciler.models.base import compress
from reconciler.plans.plan import Plan, Safety
from reconciler.plans.remedies import pods
from reconciler.plans.writes import Method, Write
from reconciler.policy.authority import authorize
from reconciler.rules.diagnosis import diagnose
from reconciler.targets.target import Target
from reconciler.utils import clock

log = logging.getLogger(__name__)

ATTEMPTS = 4
FOLLOW_UPS = 3
Outcome = Action.Outcome
# Their previews say what stays as it is, such as the finalizers of a deleted run.
_NEVER_FOLLOWED = ("remove-finalizer", "delete", "suspend", "resume", "release", *RERUNS)


def execute(
    target: Target, action: Action, actor: Actor, on_written: Callable[[], None] = lambda: None
) -> list[Action]:
    """Run a queued action to its end, and then any safe follow-up. Returns them all.

    `on_written` is called whenever an action has only its verification left.
    """
    done = [action]
    while True:
        _run(target, done[-1], actor, on_written)
        if done[-1].outcome != Outcome.VERIFIED or len(done) > FOLLOW_UPS:
            return done
        # Once Argo has let go of a run, nothing heals by waiting.
        target = replace(target, grace=timedelta())
        if not (follow_up := _follow_up(target, done, actor)):
            return done
        done.append(follow_up)


def _run(target: Target, action: Action, actor: Actor, on_written: Callable[[], None]) -> None:
    ledger = Ledger(action)
    with suppress(ClaimLostError):
        ledger.update(state=Action.State.WRITING)
        try:
            stopped = _write(target, ledger, actor)
        except ClaimLostError:
            raise
        except Exception as error:
            if not isinstance(error, RefloatError):
                log.exception("Action %s failed", action.pk)
            stopped = Outcome.FAILED, str(error) or type(error).__name__
        if action.may_have_written:
            on_written()
            verification.verify(target, ledger, note=stopped[1] if stopped else "")
        else:
            ledger.end(*(stopped or (Outcome.SKIPPED, "There was nothing left to write.")))
        events.leave(target.cluster, action)


def _write(target: Target, ledger: Ledger, actor: Actor) -> tuple[Action.Outcome, str] | None:
    """None when every write went through; otherwise why it stopped."""
    action = ledger.action
    agreed = msgspec.convert(action.preview, Preview)
    kept, name, chooser = None, (agreed.namespace, agreed.workflow), chooser_for(target)
    if not agreed.is_from_archive:  # a run that has been deleted since is not brought back unasked
        chooser = replace(chooser, find_copy=lambda *_: None)
    for attempt in range(ATTEMPTS):
        try:
            choice = chooser.choose(name, agreed.uid, agreed.name, agreed.argument)
            actor = unattended.cleared(target, actor, choice)
        except (GoneError, NotOfferedError) as error:
            return Outcome.SKIPPED, str(error)
        fresh, plan = choice.fresh, choice.offer.plan
        if not (set(plan.costs) <= set(agreed.costs) and set(plan.losses) <= set(agreed.losses)):
            return Outcome.SKIPPED, "It would now cost more than the preview said; preview it again."
        authorize(actor.afresh().at(target.cluster_id), plan)
        _record_intent(ledger, fresh, plan)
        if plan.keepsake and plan.keepsake != kept:
            left_behind.save(target.settings.home, kept := plan.keepsake)
        try:
            for write in plan.writes:
                _send(target, ledger, write, plan)
        except (ConflictError, NotFoundError):
            clock.sleep(0.2 * attempt)
        else:
            return None
    return Outcome.FAILED, f"The workflow changed under each of {ATTEMPTS} attempts; try again."


def _record_intent(ledger: Ledger, fresh: FreshCase, plan: Plan) -> None:
    if not ledger.action.may_have_written:
        ledger.update(case_before=compress(masking.dump(fresh.as_list())), goal=msgspec.to_builtins(plan.goal))


def _send(target: Target, ledger: Ledger, write: Write, plan: Plan) -> None:
    earlier, entry = ledger.action.writes, msgspec.to_builtins(masked_write(WriteRecord.of(write)))

    def note(result: str) -> None:
        ledger.update(writes=[*earlier, entry | {"result": result}])

    note("not checked" if write.is_rehearsal else "unknown")  # so that a crash from here on leaves a trace
    try:
        if write.method is Method.AMEND:
            copies.apply(ledger.action.workflow, write, target.settings)
        else:
            target.cluster.write(write, plan, confirm=ledger.update)
    except UnreachableError:
        raise  # it may have been applied, so it is checked and never sent again
    except ClusterError as error:
        is_gone = isinstance(error, NotFoundError)
        note("not found" if is_gone else "conflict" if isinstance(error, ConflictError) else "refused")
        if is_gone and write.method is Method.CREATE:
            raise ClusterError(f"The cluster has no namespace {write.namespace} any more; create it first.") from None
        if not (is_gone and write.method is Method.DELETE):
            raise
    else:
        note("checked" if write.is_rehearsal else "applied")
    clock.sleep(write.pause)


def _follow_up(target: Target, done: list[Action], actor: Actor) -> Action | None:
    last = done[-1]
    if last.name in _NEVER_FOLLOWED:
        return None
    name, uid = (last.namespace, last.workflow.name), last.workflow.uid
    with suppress(RefloatError, ClaimLostError):  # whatever is left opens as an incident of its own
        fresh = read_afresh(target.cluster, name, target.settings, uid)
        findings = diagnose(fresh.case, fresh.now, target.grace).stuck
        free = (each for each in findings if not unattended.holds_follow_up(target, last, each.kind))
        # A run that goes on is Argo's again. Only the pod that was held for it is still ours to let go.
        is_over = fresh.case.workflow.is_completed
        remedies = (plan for each in free for plan in each.remedies if is_over or plan.name == pods.RELEASE)
        tried = {action.name for action in done}
        if plan := next((each for each in remedies if each.safety is Safety.SAFE and each.name not in tried), None):
            request = requests.Request(actor, name, uid, plan.name, reason=f"Follows {last.name}")
            return requests.submit(target, request, fingerprint=None, follows=last)
    return None
