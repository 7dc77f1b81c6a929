"""The only code that writes to a cluster: read afresh, record, write under a guard, and watch for the outcome."""

import logging
from concurrent.futures import Future
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

import msgspec

from reconciler import Actor, RefloatError
from reconciler.actions import events, left_behind, offers, requests, unattended, verification
from reconciler.actions.choosing import Request
from reconciler.actions.claims import Claim
from reconciler.actions.crons.choosing import cron_definitions
from reconciler.actions.definition import BaseDefinition, Done, NotOfferedError, Progress, Send, Wait
from reconciler.actions.previews import Preview, WriteRecord, masked_write
from reconciler.cluster import (
    ClusterError,
    ConflictError,
    FreshCase,
    GoneError,
    NotFoundError,
    TransientError,
    UnreachableError,
    read_afresh,
    read_run,
)
from reconciler.crons.reading import FreshCron, read_cron
from reconciler.db.background import in_background
from reconciler.db.transactions import ClaimLostError
from reconciler.mirror import copies, masking
from reconciler.models import Action, compress
from reconciler.plans import Method, NoPlanError, Plan, Safety, Write
from reconciler.plans.remedies import pods
from reconciler.policy.authority import authorize
from reconciler.rules import diagnose
from reconciler.targets.target import Target
from reconciler.utils import clock

log = logging.getLogger(__name__)

ATTEMPTS = 4
FOLLOW_UPS = 3
_TO_CLEAN_UP = timedelta(minutes=2)  # after its timeout, for an action to undo what it must not leave behind
Outcome = Action.Outcome


@dataclass(frozen=True)
class Running:
    written: Future[None]  # done once only its verification is left
    ended: Future[list[Action]]


def start(target: Target, action: Action, actor: Actor, stays: bool = True) -> Running:
    """Run the action on a thread of its own."""
    written: Future[None] = Future()
    ended = in_background(partial(execute, target, copy(action), actor, written, stays))

    def finish(_: object) -> None:
        _set(written)
        if error := ended.exception():
            log.error("Running action %s failed", action.pk, exc_info=error)

    ended.add_done_callback(finish)
    return Running(written, ended)


def execute(
    target: Target, action: Action, actor: Actor, written: Future[None] | None = None, stays: bool = True
) -> list[Action]:
    """Run an action from wherever it stands to its end, and then any safe follow-up. Return them all.

    Unless it `stays`, an action that has to wait between steps is left for the next process to claim.
    """
    done = [action]
    most = FOLLOW_UPS if action.state == Action.State.QUEUED else 0  # a successor does not know the actor's role
    while True:
        with suppress(ClaimLostError):
            _run(target, Claim(done[-1]), actor, written, stays)
        if done[-1].outcome != Outcome.VERIFIED or len(done) > most:
            return done
        # Once Argo has let go of a run, nothing heals by waiting.
        target = replace(target, grace=timedelta())
        if not (follow_up := _follow_up(target, done, actor)):
            return done
        done.append(follow_up)


def _set(written: Future[None] | None) -> None:
    if written and not written.done():
        written.set_result(None)


def _run(target: Target, claim: Claim, actor: Actor, written: Future[None] | None, stays: bool) -> None:
    action = claim.action
    agreed = msgspec.convert(action.preview, Preview)
    definition = definition_for(action)
    try:
        if action.progress is None and definition.holds_the_run and action.may_have_written:
            claim.update(state=Action.State.VERIFYING, progress=[])  # its next step sees whether that write arrived
        stopped = _send_plan(target, claim, actor, agreed) if action.progress is None else None
        while not stopped and isinstance(step := _advance(target, claim, agreed), Wait):
            _set(written)
            if _time_left(action) < -_TO_CLEAN_UP:
                stopped = Outcome.UNVERIFIED, f"It waited in vain until {step.reason}."
            elif stays or definition.holds_the_run:
                clock.sleep(definition.poll_seconds)
            else:
                return claim.update(claimed_until=clock.now())
    except ClaimLostError:
        raise
    except Exception as error:
        if not isinstance(error, RefloatError | NoPlanError):
            log.exception("Action %s failed", action.pk)
        stopped = Outcome.FAILED, str(error) or type(error).__name__
    if stopped and action.may_have_written and definition.holds_the_run and (left := _clean_up(target, claim, agreed)):
        claim.end(Outcome.FAILED, f"{stopped[1]} {left}")
    elif not stopped and definition.holds_the_run and _sent_only_an_unanswered_write(action):
        claim.end(Outcome.SKIPPED, "Refloat stopped before it held the run, so the step was not touched. Try again.")
    elif action.may_have_written:
        _set(written)
        verification.verify(target, claim, note=stopped[1] if stopped else "")
    else:
        claim.end(*(stopped or (Outcome.SKIPPED, "There was nothing left to write.")))
    return events.leave(target.cluster, action)


def _sent_only_an_unanswered_write(action: Action) -> bool:
    return [write["result"] for write in action.writes if write["result"] in ("applied", "unknown")] == ["unknown"]


def _send_plan(target: Target, claim: Claim, actor: Actor, agreed: Preview) -> tuple[Action.Outcome, str] | None:
    """Plan afresh, and write. Return None when every write went through, and otherwise why it stopped."""
    claim.update(state=Action.State.WRITING)
    request = Request.agreed_to(actor, agreed)
    kept = None
    for attempt in range(ATTEMPTS):
        try:
            # A run that has been deleted since the preview is not brought back unasked.
            choice, actor = requests.choose_afresh(
                target, request, agreed.is_from_archive, requests.briefs_for(target, claim.action)
            )
        except (GoneError, NotOfferedError) as error:
            return Outcome.SKIPPED, str(error)
        plan = choice.offer.plan
        if not (set(plan.costs) <= set(agreed.costs) and set(plan.losses) <= set(agreed.losses)):
            return Outcome.SKIPPED, "It would now cost more than the preview said; preview it again."
        authorize(actor.afresh().at(target.cluster_id), plan)
        _record_intent(claim, choice.fresh, plan)
        if plan.left_behind and plan.left_behind != kept:
            left_behind.save(target.settings.home, kept := plan.left_behind)
        try:
            for write in plan.writes:
                _send(target, claim, write, plan)
        except (ConflictError, NotFoundError):
            clock.sleep(0.2 * attempt)
        else:
            claim.update(state=Action.State.VERIFYING, progress=[])
            return None
    return (
        Outcome.FAILED,
        f"The {'cron' if claim.action.cron_id else 'workflow'} changed under each of {ATTEMPTS} attempts; try again.",
    )


def _advance(target: Target, claim: Claim, agreed: Preview) -> Wait | Done:
    """Send the steps that follow the plan, each from a fresh read, until the action has to wait or is done."""
    action = claim.action
    if definition_for(action).timeout is None:
        return Done()
    try:
        while True:
            step = _next_step(target, action, agreed)
            claim.update()
            sent = action.progress or []
            if not isinstance(step, Send):
                return step
            if step.name in sent:
                return Wait(f"its step {step.name} took effect")
            for write in step.writes:
                _send(target, claim, write, Plan(action.name, agreed.title, (), writes=step.writes))
            claim.update(progress=[*sent, step.name])
    except (ConflictError, NotFoundError, TransientError) as error:
        return Wait(f"the cluster took its next step ({error})")


def _clean_up(target: Target, claim: Claim, agreed: Preview) -> str:
    """Lift the hold of an action that cannot go on. Return what became of the run, or nothing if it was not held."""
    definition = offers.definition_of(claim.action.name)
    deadline = clock.monotonic() + _TO_CLEAN_UP.total_seconds()
    while True:
        try:
            fresh = read_run(target.cluster, (agreed.namespace, agreed.workflow), agreed.uid, target.settings, False)
            writes = definition.clean_up(fresh.case, definition.parse(agreed.arguments), fresh.now) if fresh else ()
            for write in writes:
                _send(target, claim, write, Plan(definition.name, agreed.title, (), writes=writes))
        except ClusterError as error:
            if not isinstance(error, ConflictError | NotFoundError | TransientError) or clock.monotonic() > deadline:
                return f"The run may still be suspended, and is then reported as suspension-orphaned. {error}"
            claim.update()
            clock.sleep(definition.poll_seconds)
        else:
            return "Refloat has let go of the run; look at the step before you try again." if writes else ""


def _next_step(target: Target, action: Action, agreed: Preview) -> Send | Wait | Done:
    name = (agreed.namespace, agreed.workflow)
    params = definition_for(action).parse(agreed.arguments)
    progress = Progress(tuple(action.progress or ()), _time_left(action) < timedelta(), target.cluster.now())
    if action.cron_id:
        return cron_definitions()[action.name].next_step(read_cron(target, name, agreed.uid).case, params, progress)
    fresh = read_run(target.cluster, name, agreed.uid, target.settings, True)
    return offers.definition_of(action.name).next_step(fresh.case, params, progress) if fresh else Done()


def definition_for(action: Action) -> BaseDefinition:
    return cron_definitions().get(action.name) or offers.definition_of(action.name)


def _time_left(action: Action) -> timedelta:
    return action.created_at + (definition_for(action).timeout or timedelta()) - clock.now()


def _record_intent(claim: Claim, fresh: FreshCase | FreshCron, plan: Plan) -> None:
    if isinstance(fresh, FreshCase) and fresh.briefs and not claim.action.kind:
        fresh = fresh.without_other_runs()  # they can be thousands, and are not the reason for it
    if not claim.action.may_have_written:
        claim.update(case_before=compress(masking.dump(fresh.as_list())), goal=msgspec.to_builtins(plan.goal))


def _send(target: Target, claim: Claim, write: Write, plan: Plan) -> None:
    earlier = claim.action.writes
    entry = msgspec.to_builtins(masked_write(WriteRecord.of(write)))

    def note(result: str) -> None:
        claim.update(writes=[*earlier, entry | {"result": result}])

    note("not checked" if write.is_rehearsal else "unknown")  # so that a crash from here on leaves a trace
    try:
        if write.method is Method.AMEND and claim.action.workflow:
            copies.apply(claim.action.workflow, write, target.settings)
        else:
            target.cluster.write(write, plan, confirm=claim.update)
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
    if not definition_for(last).has_follow_ups:
        return None
    name = (last.namespace, last.subject.name)
    uid = last.subject.uid
    with suppress(RefloatError, ClaimLostError):  # whatever is left opens as an incident of its own
        fresh = read_afresh(target.cluster, name, target.settings, uid, requests.briefs_for(target, last))
        findings = diagnose(fresh.case, fresh.now, target.grace).stuck
        free = (finding for finding in findings if not unattended.holds_follow_up(target, last, finding.kind))
        # A run that goes on is Argo's again. Only the pod that was held for it is still ours to let go.
        is_over = fresh.case.workflow.is_completed
        remedies = (plan for finding in free for plan in finding.remedies if is_over or plan.name == pods.RELEASE)
        tried = {action.name for action in done}
        if plan := next(
            (remedy for remedy in remedies if remedy.safety is Safety.SAFE and remedy.name not in tried), None
        ):
            request = Request(actor, name, uid, plan.name, reason=f"Follows {last.name}")
            return requests.submit(target, request, fingerprint=None, follows=last)
    return None
