"""Seeing whether an action worked. An accepted write proves nothing: several that look right change nothing."""

from contextlib import suppress
from dataclasses import replace

import msgspec
from django.db.models import Q

from reconciler.actions import events
from reconciler.actions.claims import Ledger
from reconciler.argo.case import Case
from reconciler.argo.fleet.fleet import Fleet
from reconciler.argo.objects.decoding import Owner
from reconciler.argo.objects.kinds import Kind
from reconciler.argo.objects.workflow import Workflow
from reconciler.cluster.errors import ClusterError
from reconciler.cluster.reading import read_case, read_run
from reconciler.db.transactions import ClaimLostError
from reconciler.mirror import copies, mirror
from reconciler.models import Action, Incident, WorkflowBody, exclusive
from reconciler.plans.goals import Goal, Starts, stored_goal
from reconciler.plans.remedies import pods
from reconciler.plans.writes import Method
from reconciler.rules.diagnosis import diagnose
from reconciler.rules.rule import catalogue
from reconciler.targets.target import Target
from reconciler.utils import clock
from reconciler.utils.durations import format_duration
from reconciler.utils.phrases import quoted

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 3.0


def verify(target: Target, ledger: Ledger, note: str = "") -> None:
    """Watch for the goal until the time is up, and end the Action. `note` says why its writes stopped early."""
    ledger.update(state=Action.State.VERIFYING)
    deadline, pause = clock.monotonic() + target.settings.verify_timeout.total_seconds(), _FIRST_PAUSE
    while True:
        try:
            if _conclude_if_met(target, ledger):
                return
            trouble = ""
        except ClusterError as error:
            trouble = str(error)
        if clock.monotonic() >= deadline:
            break
        clock.sleep(pause)
        pause = min(_LONGEST_PAUSE, pause * 1.5)
        ledger.update()
    waited = format_duration(target.settings.verify_timeout)
    unseen = f"Not seen within {waited}: {_goal(ledger.action).describe()}."
    cause = trouble or _shortfall(target, ledger.action) or "Is the controller running?"
    ledger.end(Action.Outcome.UNVERIFIED, " ".join(filter(None, [note, unseen, cause])))


def settle_abandoned(target: Target, leaves_events: bool) -> None:
    """End the Actions of a process that died, by reading the cluster. Only a process that may write leaves Events."""
    for namespace in target.namespaces:
        expired = Action.objects.within(target.cluster_id, namespace).under_way().filter(claimed_until__lt=clock.now())
        for action in expired.for_display():
            ledger = Ledger(action)
            with suppress(ClaimLostError, ClusterError):
                if not action.may_have_written:
                    ledger.end(Action.Outcome.SKIPPED, "Refloat stopped before it wrote anything.")
                elif not _conclude_if_met(target, ledger):
                    detail = f"Refloat stopped part-way, and this was not seen since: {_goal(action).describe()}."
                    ledger.end(Action.Outcome.UNVERIFIED, detail)
                if leaves_events:
                    events.leave(target.cluster, action)


def _shortfall(target: Target, action: Action) -> str:
    with suppress(ClusterError):
        if case := _read(target, action, with_fleet=True):
            return _goal(action).shortfall(case)
    return ""


def _conclude_if_met(target: Target, ledger: Ledger) -> bool:
    action = ledger.action
    if isinstance(goal := _goal(action), Starts):
        return _conclude_on_new_run(target, ledger, goal)
    if any(write["method"] == Method.AMEND for write in action.writes):
        return _conclude_on_copy(target, ledger, goal)
    if not goal.is_met(case := _read(target, action, with_fleet=False)):
        return False
    read_at = clock.now()
    case = case and _read(target, action, with_fleet=True)
    if case and action.name == "resume":
        case = replace(case, resumed_at=target.cluster.now())
    elif case and not case.workflow.is_over and any(write["kind"] != Kind.WORKFLOW for write in action.writes):
        case = replace(case, reported_at=target.cluster.now())  # Argo may not have taken all of that in yet
    with exclusive():
        ledger.end(Action.Outcome.VERIFIED, _describe(action, case))
        if case is None or case.workflow.is_gone:
            mirror.mark_gone(target.cluster_id, [action.workflow.uid])
        # With nothing left of the run, an empty diagnosis closes whatever was open about its remains.
        case = case or Case(Workflow.gone(action.namespace, Owner(uid=action.workflow.uid)), Fleet(target.settings))
        mirror.record(target.cluster_id, [diagnose(case, target.cluster.now(), target.grace)], read_at)
        if action.name == "suspend":  # it can hide a finding, but mends none
            return True
        its_own = Q(kind=action.kind) if action.kind else Q(opened_at__lte=action.created_at)
        closed_since = Incident.objects.filter(workflow=action.workflow_id, closed_at__gte=action.created_at)
        closed_since.filter(its_own, repaired_by=None).update(repaired_by=action)
    return True


def _conclude_on_new_run(target: Target, ledger: Ledger, goal: Starts) -> bool:
    read_at = clock.now()
    fresh = read_case(target.cluster, (ledger.action.namespace, goal.name), target.settings)
    if fresh is None or not goal.is_about(fresh.case.workflow):
        return False
    has_started = goal.is_met(fresh.case)
    with exclusive():
        mirror.record(target.cluster_id, [diagnose(fresh.case, fresh.now)], read_at)
        if not goal.uid:  # pages link to it, whether or not it ever starts
            ledger.update(goal=msgspec.to_builtins(Starts(goal.name, goal.source, fresh.case.workflow.meta.uid)))
        if has_started:
            ledger.end(Action.Outcome.VERIFIED, f"Argo has started the new run, {fresh.case.workflow.full_name}.")
    return has_started


def _conclude_on_copy(target: Target, ledger: Ledger, goal: Goal) -> bool:
    row = ledger.action.workflow_id
    body = WorkflowBody.objects.filter(workflow=row, workflow__erased_at=None).first()
    if body is None or not goal.is_met(copies.case_of(body, target.settings)):
        return False
    ledger.end(Action.Outcome.VERIFIED, "The archived copy is repaired.")
    return True


def _read(target: Target, action: Action, with_fleet: bool) -> Case | None:
    name = (action.namespace, action.workflow.name)
    fresh = read_run(target.cluster, name, action.workflow.uid, target.settings, with_fleet)
    return fresh.case if fresh else None


def _goal(action: Action) -> Goal:
    catalogue()  # importing the rules defines their goals
    return stored_goal(action.goal or {})


def _describe(action: Action, case: Case | None) -> str:
    if action.workflow.gone_at and action.workflow.gone_at < action.created_at:
        return "What the deleted workflow had left behind is cleared."
    if case is None or case.workflow.is_gone:
        return "The workflow has left the cluster."
    workflow = case.workflow
    if action.name == "delete":
        return f"It is marked for deletion, and waits for {quoted(workflow.meta.finalizers) or 'Kubernetes'}."
    if action.name == "retry" and not workflow.is_completed:
        return "Argo has taken the run up again."
    if action.name == pods.DELETE_LEFTOVERS:
        return "The pod's containers have stopped."
    if action.name == pods.RELEASE:
        return "The pod is released."
    if workflow.is_deleting and workflow.is_completed:
        return "The write took effect, and the workflow is still being deleted."
    if workflow.is_completed:
        return f"The workflow has finished as {workflow.status.phase}."
    if action.name == "suspend":
        return "No new step starts until it is resumed."
    return "The run is free to go on." if action.name == "resume" else "Argo took it up, and the run went on."
