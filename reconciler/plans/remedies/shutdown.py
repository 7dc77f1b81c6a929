"""Stop and Terminate, written as the `argo` command writes them."""

from collections.abc import Iterator
from dataclasses import replace

from reconciler.argo import Case, Kind, Workflow, drift_of, has_exit_hook, hold_of, holds_of, label_of
from reconciler.plans import Plan, ShutsDown, merge, outlook
from reconciler.plans.remedies import suspension
from reconciler.utils import listed


def stop(case: Case) -> Plan:
    handler = ("Its exit handler still runs.",) if outlook.owes_exit_handler(case.workflow) else ()
    return _shutdown(case, "Stop", effects=handler, costs=())


def terminate(case: Case) -> Plan:
    has_handler = has_exit_hook(case.workflow.effective_spec)
    skipped = ("Its exit handler is skipped or killed, so its clean-up is not done.",) if has_handler else ()
    return _shutdown(case, "Terminate", effects=("No exit handler or exit hook runs.",), costs=skipped)


def terminate_as_remedy(case: Case) -> Plan:
    """Under a name of its own, since `terminate` applies to any run."""
    return replace(terminate(case), name="terminate-run", title="Terminate the run", is_routine=True)


def stop_as_remedy(case: Case) -> Plan:
    return replace(stop(case), name="stop-run", title="Stop the run", is_routine=True)


def way_out(case: Case) -> list[Plan]:
    """Terminating, as the remedy of last choice, unless the run has been told to end already."""
    return [] if case.workflow.shutdown or case.workflow.is_terminal else [terminate_as_remedy(case)]


def _stopping(case: Case) -> Iterator[str]:
    if not case.running_pods:
        return
    yield "Argo sends each running step SIGTERM. One that ignores it runs on until its pod is deleted."
    if holds := holds_of(case.workflow):
        locks = listed(label_of(hold.lock) for hold in holds)
        yield f"Argo may pass {locks} to the next run before these containers have stopped."


def _shutdown(case: Case, strategy: str, effects: tuple[str, ...], costs: tuple[str, ...]) -> Plan:
    waiver = outlook.secure_waiver(
        case, drift_of(case), "Argo makes one pass on the stored template, and the run can end as Succeeded."
    )
    patch = {"spec": {"shutdown": strategy}}
    plan = Plan(
        strategy.lower(),
        strategy,
        effects=(*outlook.what_is_cut_short(case), *_stopping(case), *effects, *outlook.clean_up(case)),
        costs=("The run ends early: running steps are told to stop, and the rest never start.", *costs, *waiver),
        writes=(merge(f'Set spec.shutdown to "{strategy}"', Kind.WORKFLOW, case.workflow.meta, patch),),
        goal=ShutsDown(),
        needs_admin=bool(waiver),
    )
    is_suspended = case.workflow.spec.get("suspend") is True and not hold_of(case.workflow)
    return _with_resumption(case, plan, strategy) if is_suspended else plan


def _with_resumption(case: Case, plan: Plan, strategy: str) -> Plan:
    """Argo does not end a run for as long as it is suspended."""
    told = replace(case.workflow, spec=case.workflow.spec | {"shutdown": strategy})
    lifting = suspension.lift_suspension(replace(case, workflow=told))
    patch = {"spec": {"shutdown": strategy, "suspend": None}}
    description = f'Set spec.shutdown to "{strategy}", and remove spec.suspend'
    return replace(
        plan,
        title=f"{strategy}, and lift the suspension",
        effects=("Its suspension is lifted too, or it would stay Running. No waiting step is approved.", *plan.effects),
        costs=tuple(dict.fromkeys((*plan.costs, *lifting.costs))),
        writes=(merge(description, Kind.WORKFLOW, case.workflow.meta, patch),),
        needs_admin=plan.needs_admin or lifting.needs_admin,
    )


def why_no_shutdown(workflow: Workflow, name: str) -> str:
    """`name` is stop or terminate."""
    if workflow.is_terminal:
        return "It has already ended."
    if workflow.shutdown == "Terminate" or workflow.shutdown.lower() == name:
        return f"{workflow.shutdown} has already been requested."
    return ""
