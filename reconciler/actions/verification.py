"""Seeing whether an action worked. An accepted write proves nothing: several that look right change nothing."""

from contextlib import suppress
from dataclasses import replace

import msgspec
from django.db.models import Q

from reconciler.actions.claims import Claim
from reconciler.actions.crons.choosing import cron_definitions
from reconciler.actions.offers import definition_of
from reconciler.actions.requests import briefs_for
from reconciler.argo import Case, Fleet, Kind, Owner, Workflow
from reconciler.cluster import ClusterError, read_case, read_run
from reconciler.crons.reading import read_cron
from reconciler.mirror import copies, mirror
from reconciler.models import Action, Incident, WorkflowBody, exclusive
from reconciler.plans import Goal, Method, Starts, stored_goal
from reconciler.plans.crons import CronGoal
from reconciler.rules import catalogue, diagnose
from reconciler.targets.target import Target
from reconciler.utils import clock, format_duration

_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 3.0


def verify(target: Target, claim: Claim, note: str = "") -> None:
    """Watch for the goal until the time is up, and end the Action. `note` says why its writes stopped early."""
    claim.update(state=Action.State.VERIFYING)
    deadline = clock.monotonic() + target.settings.verify_timeout.total_seconds()
    pause = _FIRST_PAUSE
    while True:
        try:
            if conclude_if_met(target, claim):
                return
            trouble = ""
        except ClusterError as error:
            trouble = str(error)
        if clock.monotonic() >= deadline:
            break
        clock.sleep(pause)
        pause = min(_LONGEST_PAUSE, pause * 1.5)
        claim.update()
    waited = format_duration(target.settings.verify_timeout)
    unseen = f"Not seen within {waited}: {goal_of(claim.action).describe()}."
    cause = trouble or _shortfall(target, claim.action) or "Is the controller running?"
    claim.end(Action.Outcome.UNVERIFIED, " ".join(filter(None, [note, unseen, cause])))


def _shortfall(target: Target, action: Action) -> str:
    with suppress(ClusterError):
        if action.workflow_id and (case := _read(target, action, with_fleet=True)):
            return goal_of(action).shortfall(case)
    return ""


def conclude_if_met(target: Target, claim: Claim) -> bool:
    action = claim.action
    if isinstance(goal := goal_of(action), Starts):
        return _conclude_on_new_run(target, claim, goal)
    if isinstance(goal, CronGoal):
        return _conclude_on_cron(target, claim, goal)
    if any(write["method"] == Method.AMEND for write in action.writes):
        return _conclude_on_copy(target, claim, goal)
    if not goal.is_met(case := _read(target, action, with_fleet=False)):
        return False
    read_at = clock.now()
    case = case and _read(target, action, with_fleet=True)
    definition = definition_of(action.name)
    if case and goal.resumes_the_run:
        case = replace(case, resumed_at=target.cluster.now())
    if case and not case.workflow.is_over and any(write["kind"] != Kind.WORKFLOW for write in action.writes):
        case = replace(case, reported_at=target.cluster.now())  # Argo may not have taken all of that in yet
    with exclusive():
        claim.end(Action.Outcome.VERIFIED, _describe(action, case))
        if case is None or case.workflow.is_gone:
            mirror.mark_gone(target.cluster_id, [action.subject.uid])
        # With nothing left of the run, an empty diagnosis closes whatever was open about its orphans.
        case = case or Case(Workflow.gone(action.namespace, Owner(uid=action.subject.uid)), Fleet(target.settings))
        mirror.record(target.cluster_id, [diagnose(case, target.cluster.now(), target.grace)], read_at)
        if not definition.closes_incidents:
            return True
        its_own = Q(kind=action.kind) if action.kind else Q(opened_at__lte=action.created_at)
        closed_since = Incident.objects.of_diagnoses().filter(
            workflow=action.workflow_id, closed_at__gte=action.created_at
        )
        closed_since.filter(its_own, repaired_by=None).update(repaired_by=action)
    return True


def _conclude_on_new_run(target: Target, claim: Claim, goal: Starts) -> bool:
    read_at = clock.now()
    fresh = read_case(target.cluster, (claim.action.namespace, goal.name), target.settings)
    if fresh is None or not goal.is_about(fresh.case.workflow):
        return False
    has_started = goal.is_met(fresh.case)
    with exclusive():
        mirror.record(target.cluster_id, [diagnose(fresh.case, fresh.now)], read_at)
        if not goal.uid:  # pages link to it, whether or not it ever starts
            claim.update(goal=msgspec.to_builtins(Starts(goal.name, goal.source, fresh.case.workflow.meta.uid)))
        if has_started:
            claim.end(Action.Outcome.VERIFIED, f"Argo has started the new run, {fresh.case.workflow.full_name}.")
    return has_started


def _conclude_on_cron(target: Target, claim: Claim, goal: CronGoal) -> bool:
    action = claim.action
    fresh = read_cron(target, (action.namespace, action.subject.name), action.subject.uid)
    if is_met := goal.holds_for_cron(fresh.case):
        claim.end(Action.Outcome.VERIFIED, cron_definitions()[action.name].success)
    return is_met


def _conclude_on_copy(target: Target, claim: Claim, goal: Goal) -> bool:
    row = claim.action.workflow_id
    body = WorkflowBody.objects.filter(workflow=row, workflow__erased_at=None).first()
    if body is None or not goal.is_met(copies.case_of(body, target.settings)):
        return False
    claim.end(Action.Outcome.VERIFIED, "The archived copy is repaired.")
    return True


def _read(target: Target, action: Action, with_fleet: bool) -> Case | None:
    name = (action.namespace, action.subject.name)
    fresh = read_run(target.cluster, name, action.subject.uid, target.settings, with_fleet, briefs_for(target, action))
    return fresh.case if fresh else None


def goal_of(action: Action) -> Goal:
    catalogue()  # importing the rules defines their goals
    return stored_goal(action.goal or {})


def _describe(action: Action, case: Case | None) -> str:
    if action.subject.gone_at and action.subject.gone_at < action.created_at:
        return "What the deleted workflow had left behind is cleared."
    if case is None or case.workflow.is_gone:
        return "The workflow has left the cluster."
    return definition_of(action.name).outcome(case.workflow)
