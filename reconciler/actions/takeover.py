"""Taking over the actions of a process that stopped, once its claim has run out."""

from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta

from reconciler import Actor, Door
from reconciler.actions import events, runner
from reconciler.actions.claims import Claim
from reconciler.actions.verification import conclude_if_met, goal_of
from reconciler.argo import Kind, Name
from reconciler.cluster import ClusterError
from reconciler.db.transactions import ClaimLostError
from reconciler.models import Action
from reconciler.plans import Method
from reconciler.targets.target import Target
from reconciler.utils import clock

_RESUME_WITHIN = timedelta(minutes=10)  # later than that, whoever agreed to it no longer expects a write


def settle_abandoned(
    target: Target, leaves_events: bool, resumes: Collection[Door] = (), stays: bool = True
) -> list[runner.Running]:
    """Resume those that came by a door in `resumes`, or with any door those that hold a run, and return them.

    End the rest by reading the cluster.
    """
    resumed = []
    for namespace in target.namespaces:
        expired = Action.objects.within(target.cluster_id, namespace).under_way().filter(claimed_until__lt=clock.now())
        for action in expired.for_display() if expired.exists() else ():  # a daemon asks every 2 s
            with suppress(ClaimLostError, ClusterError):
                # Another identity may have wider rights than the one that was agreed to.
                may_resume = action.door in resumes or (bool(resumes) and _holds_a_run(action))
                if may_resume and _has_writes_left(action) and action.kubernetes_user == target.cluster.user():
                    Claim(action).update()
                    resumed.append(runner.start(target, action, Actor(action.actor, Door(action.door)), stays))
                elif not _waits_for_a_writer(action):
                    _end(target, Claim(action))
                    if leaves_events:
                        events.leave(target.cluster, action)
    return resumed


def finish_hold_on(target: Target, name: Name) -> list[Action]:
    """See through an abandoned action that keeps this run suspended, before something else is done to it."""
    abandoned = Action.objects.within(target.cluster_id, name[0]).under_way().filter(claimed_until__lt=clock.now())
    for action in filter(_holds_a_run, abandoned.filter(workflow__name=name[1]).for_display()):
        if action.kubernetes_user == target.cluster.user():
            with suppress(ClaimLostError):
                Claim(action).update()
                return runner.execute(target, action, Actor(action.actor, Door(action.door)))
    return []


def _holds_a_run(action: Action) -> bool:
    return runner.definition_for(action).holds_the_run and action.may_have_written


def _has_writes_left(action: Action) -> bool:
    if action.progress is not None or _holds_a_run(action):
        return runner.definition_for(action).timeout is not None
    # Planning afresh must not repeat a write whose fate is unknown, or create a second run.
    unknown = [write for write in action.writes if write["result"] == "unknown"]
    if runner.definition_for(action).survives_lost_answers:
        unknown = [write for write in unknown if write["kind"] == Kind.WORKFLOW]
    if unknown or any(write["method"] == Method.CREATE for write in action.writes):
        return False
    is_part_way = action.may_have_written and len(action.writes) < len(action.preview["writes"])
    return action.state == Action.State.WRITING and is_part_way and clock.now() - action.claimed_until < _RESUME_WITHIN


def _waits_for_a_writer(action: Action) -> bool:
    """An action between steps holds nothing up, so a process that cannot resume it leaves it for one that can."""
    timeout = runner.definition_for(action).timeout
    return (
        (action.progress is not None or _holds_a_run(action))
        and timeout is not None
        and clock.now() < action.created_at + timeout + _RESUME_WITHIN
    )


def _end(target: Target, claim: Claim) -> None:
    if not claim.action.may_have_written:
        claim.end(Action.Outcome.SKIPPED, "Refloat stopped before it wrote anything.")
    elif not conclude_if_met(target, claim):
        detail = f"Refloat stopped part-way, and this was not seen since: {goal_of(claim.action).describe()}."
        claim.end(Action.Outcome.UNVERIFIED, detail)
