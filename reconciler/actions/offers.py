"""Everything that can be done to a workflow now, and why the rest cannot."""

from dataclasses import dataclass, replace
from datetime import datetime

from reconciler.argo.case import Case
from reconciler.argo.objects.workflow import Workflow
from reconciler.errors import RefloatError
from reconciler.plans import deletion, forcing
from reconciler.plans.offloaded import within_reach
from reconciler.plans.plan import Plan
from reconciler.plans.remedies import finalizers, pods, shutdown, suspension
from reconciler.plans.reruns import resubmission, retrying
from reconciler.rules.diagnosis import Diagnosis
from reconciler.rules.finding import Finding
from reconciler.utils.phrases import listed

REPAIR = "repair"  # stands for the recommended remedy, whatever its name
_SHUTDOWNS = {"stop": shutdown.stop, "terminate": shutdown.terminate}
_OBSTACLES = {
    "suspend": suspension.why_no_suspend,
    "resume": suspension.why_no_resume,
    "delete": deletion.why_no_delete,
}
RERUNS = (retrying.NAME, resubmission.NAME)
CONTROLS = (*_SHUTDOWNS, *_OBSTACLES, *RERUNS, "remove-finalizer", forcing.NAME)  # what is no finding's remedy


class NotOfferedError(RefloatError):
    """The action does not apply to the workflow as it is now."""


class NotStuckError(NotOfferedError):
    pass


@dataclass(frozen=True)
class Offer:
    plan: Plan
    finding: Finding | None = None  # what it repairs
    instead: tuple[Plan, ...] = ()  # what would help, when this plan will not


def offer(diagnosis: Diagnosis, name: str, argument: str = "", *, now: datetime) -> Offer:
    try:
        chosen = _offer(diagnosis, name, argument, now)
    except RecursionError:
        run = diagnosis.case.workflow.full_name
        raise NotOfferedError(f"{run} is nested too deeply to plan this; look at it with kubectl.") from None
    return replace(chosen, plan=within_reach(chosen.plan, diagnosis.case.workflow))


def _offer(diagnosis: Diagnosis, name: str, argument: str, now: datetime) -> Offer:
    workflow = diagnosis.case.workflow
    if name in RERUNS and not workflow.is_gone:
        return _rerun(diagnosis, name, argument, now)
    if name in CONTROLS and workflow.is_archived:
        raise NotOfferedError("This run has left the cluster, so it can only be repaired, retried or resubmitted.")
    if name in CONTROLS and workflow.is_gone:
        raise NotOfferedError(f"{workflow.full_name} has been deleted, so there is nothing to act on.")
    if name in _SHUTDOWNS:
        return _shutdown(diagnosis, name)
    if name in _OBSTACLES:
        return _control(diagnosis, name, now)
    if name == "remove-finalizer":
        return _finalizer(diagnosis, argument)
    if name == forcing.NAME:
        return _force_finish(diagnosis, now)
    return _remedy(diagnosis, name)


def why_not(workflow: Workflow, name: str) -> str:
    """Why stop, terminate, suspend, resume, delete, retry or resubmit does not apply, or nothing."""
    if name in RERUNS:
        return retrying.why_no_retry(workflow) if name == retrying.NAME else resubmission.why_no_resubmit(workflow)
    if name in _OBSTACLES:
        return "It cannot be read; look at it with kubectl." if workflow.problem else _OBSTACLES[name](workflow)
    if workflow.is_terminal:
        return "It has already ended."
    if workflow.shutdown == "Terminate" or workflow.shutdown.lower() == name:
        return f"{workflow.shutdown} has already been requested."
    return ""


def _control(diagnosis: Diagnosis, name: str, now: datetime) -> Offer:
    case = diagnosis.case
    if reason := why_not(case.workflow, name):
        raise NotOfferedError(f"Cannot {name} {case.workflow.full_name}. {reason}")
    if name == "delete":
        return Offer(deletion.delete(case))
    plan = suspension.suspend(case) if name == "suspend" else suspension.resume(case, now)
    return Offer(replace(plan, cautions=tuple(f"This run is stuck. {each.summary}" for each in diagnosis.stuck)))


def _rerun(diagnosis: Diagnosis, name: str, step: str, now: datetime) -> Offer:
    case = diagnosis.case
    if name == retrying.NAME:
        try:
            return Offer(retrying.retry(case, step, now))
        except retrying.NoRetryError as error:
            reason = str(error)
    elif not (reason := resubmission.why_no_resubmit(case.workflow)):
        return Offer(resubmission.resubmit(case, now))
    raise NotOfferedError(f"Cannot {name} {case.workflow.full_name}. {reason}")


def _force_finish(diagnosis: Diagnosis, now: datetime) -> Offer:
    workflow = diagnosis.case.workflow
    reason = forcing.why_no_force_finish(workflow)
    if not reason and not diagnosis.stuck:
        waiting = "It is within its grace period and may still recover; wait, or pass --grace 0s."
        reason = waiting if diagnosis.pending else f"It is not stuck; {_instead_of_forcing(diagnosis.case)}"
    if reason:
        raise NotOfferedError(f"Cannot force finish {workflow.full_name}. {reason}")
    gentler = tuple(plan for finding in diagnosis.stuck for plan in finding.remedies if plan.writes)
    cautions = ("This run has a remedy of its own, which loses less. Try that first.",) if gentler else ()
    return Offer(replace(forcing.force_finish(diagnosis.case, now), cautions=cautions), instead=gentler)


def _instead_of_forcing(case: Case) -> str:
    if case.leftover_pods:
        return f"a pod of it still runs, and its remedy is {pods.DELETE_LEFTOVERS}."
    ways = [name for name in _SHUTDOWNS if not why_not(case.workflow, name)]
    return f"use {' or '.join(ways)}." if ways else "Argo is still ending it, so wait."


def _remedy(diagnosis: Diagnosis, name: str) -> Offer:
    workflow = diagnosis.case.workflow
    offers = [Offer(plan, finding) for finding in diagnosis.stuck for plan in finding.remedies]
    if chosen := next((each for each in offers if name in (REPAIR, each.plan.name)), None):
        return chosen
    # Whoever has just stopped a run need not wait for the grace period to kill what runs on.
    if name == pods.DELETE_LEFTOVERS and diagnosis.case.leftover_pods:
        return Offer(pods.delete_leftovers(diagnosis.case, diagnosis.case.leftover_pods))
    if offers:
        names = listed((each.plan.name for each in offers), most=10)
        raise NotOfferedError(f"{workflow.full_name} has no remedy named {name!r}; it has {names}.")
    if workflow.problem:
        raise NotOfferedError(f"{workflow.full_name} cannot be read ({workflow.problem}); look at it with kubectl.")
    if workflow.is_archived:
        raise NotStuckError(f"{workflow.full_name} has left the cluster, and its archived copy needs no repair.")
    if diagnosis.pending:
        raise NotStuckError(
            f"{workflow.full_name} looks stuck, but is within its grace period and may still recover; "
            "wait, or pass --grace 0s."
        )
    if diagnosis.unknowns:
        raise NotOfferedError(f"Cannot tell whether {workflow.full_name} is stuck. {diagnosis.unknowns[0]}")
    raise NotStuckError(f"{workflow.full_name} is not stuck, so there is nothing to repair.")


def _shutdown(diagnosis: Diagnosis, name: str) -> Offer:
    workflow = diagnosis.case.workflow
    remedies = tuple(plan for finding in diagnosis.stuck for plan in finding.remedies)
    if reason := why_not(workflow, name):
        remedy = remedies[0].name if remedies else pods.DELETE_LEFTOVERS if diagnosis.case.leftover_pods else ""
        hint = remedy and f" Its remedy is {remedy}."
        raise NotOfferedError(f"Cannot {name} {workflow.full_name}. {reason}{hint}")
    plan = _SHUTDOWNS[name](diagnosis.case)
    cautions = [f"{plan.title} will not end this run. {f.summary}" for f in diagnosis.matches if f.blocks_shutdown]
    if workflow.spec.get("suspend") is True:
        cautions.append("The run is suspended, so it stays Running until it is resumed.")
    return Offer(replace(plan, cautions=tuple(cautions)), instead=remedies if cautions or plan.needs_admin else ())


def _finalizer(diagnosis: Diagnosis, finalizer: str) -> Offer:
    workflow = diagnosis.case.workflow
    held = workflow.meta.finalizers
    if not held:
        raise NotOfferedError(f"{workflow.full_name} has no finalizer, so there is none to remove.")
    if not finalizer and len(held) == 1:
        finalizer = held[0]
    if finalizer not in held:
        problem = f"has no finalizer {finalizer!r}" if finalizer else "has several finalizers"
        raise NotOfferedError(f"{workflow.full_name} {problem}; name one of: {', '.join(held)}.")
    return Offer(finalizers.remove_finalizer(diagnosis.case, finalizer))
